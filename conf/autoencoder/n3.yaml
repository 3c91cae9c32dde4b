# n3 in Table 4 of Zhao et al.: non-linear component analysis.
defaults:
  - base
  - _self_

layers: [[2000, linear], [50, sigmoid], [2000, linear]]
training:
  row_step: 0.002  # a linear first layer is unbounded, and longer steps saturate the code
