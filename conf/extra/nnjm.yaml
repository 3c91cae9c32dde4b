# @package _global_
# The joint model of `system=nnjm`, as a further step of any system. Name it before a second pass.
defaults:
  - /feature@features.nnjm: nnjm
  - _self_

system:
  steps:
    nnjm:
      add: [nnjm]
      post: true
