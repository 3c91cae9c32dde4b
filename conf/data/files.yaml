# Your own corpus: set data.dir, data.src and data.tgt, or give each path (data.train.src, ...).
name: files
