# Raw Cherokee and English. For the other direction, add data.src=en data.tgt=chr.
name: chren
folder: chren
src: chr
tgt: en
download:
  recipe: chren
  url: https://raw.githubusercontent.com/ZhangShiyue/ChrEn/fc13eff4ace54f657459b8a4facdd811a44a8d9b
  built:
    train: 698f618a53a6270533d7a9b12f2a527add1dd5af5d4433d5cdfbe0dce5a170e6
    dev: 9b1e5e5b1fe2e77a408e2d2dbfe4c593a4ed3ace88aab6a98c497ec9a1683c60
    test: 3456d08e42db54fa0e8853907fff7515e6394037229bc1cdc97aec501c9d1123
    monolingual: 23ac23c3f86eed7b363924e166ea971a8097b0a7e953cf7e9a8c4a1992de0e0e
