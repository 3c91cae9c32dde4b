# @package _global_
# The joint model of `system=nnjm`, as a further step of the first pass. It precedes any second.
defaults:
  - /feature@features.nnjm: nnjm
  - _self_

system:
  steps:
    nnjm:
      add: [nnjm]
      post: true
