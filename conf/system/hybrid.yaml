# @package _global_
# `best`, and then a Transformer's beam search that the n-gram posteriors of its forests guide.
defaults:
  - best
  - /feature@features.transformer: transformer
  - _self_

beam:
  size: 4

system:
  name: hybrid
  steps:
    hybrid:
      add: [transformer]
      beam: true
      iterations: 3
