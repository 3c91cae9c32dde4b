# n5 in Table 4 of Zhao et al.: the deep autoencoder.
defaults:
  - base
  - _self_

layers: [[2000, sigmoid], [50, sigmoid], [2000, sigmoid]]
