# @package _global_
# The log-linear baseline: L-Hiero in Liu et al.
system:
  name: hiero
  steps:
    hiero: {}
