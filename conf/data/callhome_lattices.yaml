# @package _global_
# callhome, with the recogniser's lattices as the sources of tune, dev and test.
input_format: plf
data:
  name: callhome_lattices
  folder: callhome-es-en
  lattice_folder: callhome-lattices
  src: es
  tgt: en
  download:
    recipe: callhome_lattices
    url: https://raw.githubusercontent.com/joshua-decoder/fisher-callhome-corpus/92dbd0e53a54b70bcbef3ea101c8658645cc4080
    built:
      train: 65e0616a80ce158aedda396fce64e28a3e3baac56d310fb73a3c0ea6d491fff0
      tune: d1a6ce292354fd8297f26e7edc61c669dfd87539ed2c107a57740d6084be51cb
      dev: edc34514d70e98ee74e09aef5c54d82f3008a33ba72d9aec1b17fe6fdb4c4817
      test: 9f3ebdb30f03a8223e5ad5b6b3bb83414d4c0de24e463c64243af4308f3c3d06
