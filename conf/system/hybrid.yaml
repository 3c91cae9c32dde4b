# @package _global_
# `best` without AdNN, which adds only time here, and then a Transformer's beam search that the
# n-gram posteriors of its forests guide.
defaults:
  - best
  - /feature@features.transformer: transformer
  - _self_

beam:
  size: 4

system:
  name: hybrid
  steps:
    joint: null
    hybrid:
      add: [transformer]
      beam: true
      iterations: 3
