# n2 in Table 4 of Zhao et al.: PCA.
defaults:
  - base
  - _self_

layers: [[100, linear]]
