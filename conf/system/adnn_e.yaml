# @package _global_
# AdNN-Hiero-E. The three steps are Algorithm 2 of Liu et al.
defaults:
  - hiero  # line 1: pre-training
  - /feature@features.network: network
  - _self_

features:
  network:
    inputs:
      _target_: embedding
      dimension: ${embedding.dimension}
      vocabulary: ${embedding.vocabulary}
      scale: ${embedding.scale}
      trainable: ${embedding.trainable}
      pooled: ${embedding.pooled}

trainer:
  loss_weight: ${oc.select:objective.loss_weight,100000}  # lambda; the hinge has its own

system:
  name: adnn_e
  steps:
    joint:  # lines 2 to 5
      add: [network]
      tuner: ${trainer}
      cross_fit: true
    adnn_e:  # line 6: post-training
      post: true
      iterations: 2
