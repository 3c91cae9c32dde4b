# Raw Spanish and one of `languages`, which data.tgt chooses.
name: americas
folder: americas
languages: [aym, cni, hch, shp]
src: es
download:
  recipe: americas
  url: https://raw.githubusercontent.com/AmericasNLP/americasnlp2021/d3f519c6b38299d8149311e65a369047350e6849
  built:
    train: 4a3271026d3ec2247dd418addfe842cb375ed48be23ba363372c11b3b1bcacbb
    dev: b88eb617d43deeaa394ce62a6bccbc9be589eeffd27beeb26065ac51b36e38d8
    test: 0dc5a367ceec59f30ecc23bf650d1c3e4db677fd9b5d0e2c77851b7a9d2ec6fd
