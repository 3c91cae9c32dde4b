name: pydocs
folder: pydocs-zh-en
src: zh
tgt: en
