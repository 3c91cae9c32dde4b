# @package _global_
# The neural network joint model of Devlin et al. (2014), as a feature of the search.
defaults:
  - hiero
  - /feature@features.nnjm: nnjm
  - _self_

system:
  name: nnjm
  steps:
    nnjm:
      add: [nnjm]
      post: true
