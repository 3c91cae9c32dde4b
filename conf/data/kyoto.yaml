name: kyoto
folder: kyoto-ja-en
src: ja
tgt: en
