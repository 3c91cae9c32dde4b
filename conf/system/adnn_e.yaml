# @package _global_
# AdNN-Hiero-E. The three steps are Algorithm 2 of Liu et al.
defaults:
  - hiero  # line 1: pre-training
  - _self_

features:
  network:
    _target_: adnn_torch.features.network.RuleNetwork
    hidden: [10]
    initial_scale: 0.05
    inputs:
      _target_: adnn_torch.features.embedding.RuleEmbedding
      dimension: ${embedding.dimension}
      vocabulary: ${embedding.vocabulary}
      scale: ${embedding.scale}
      trainable: false

system:
  name: adnn_e
  steps:
    joint:  # lines 2 to 5
      add: [network]
      tuner: ${trainer}
    adnn_e:  # line 6: post-training
      post: true
