name: tanaka
folder: tanaka-ja-en
src: ja
tgt: en
download:
  url: https://raw.githubusercontent.com/odashi/small_parallel_enja/312408a11c5fbcbc09443bebb18121f7efdcd61e
  sha256:
    ja: fc81a1434349ec98a449d7ae9cd2530057f689637684ecfed3501ea6a8a07ecc
    en: 148b05dcd28638fe20ee84f2b1127001c80982be352007dda241fb759adadc76
  splits: {train: 45000, tune: 2000, dev: 1000, test: 2000}
