# @package _global_
# AdNN-Hiero-D: as adnn_e, with the default features as the network's input.
defaults:
  - hiero
  - _self_

features:
  network:
    _target_: adnn_torch.features.network.RuleNetwork
    hidden: [10]
    initial_scale: 0.05
    inputs:
      _target_: adnn_torch.features.network.DenseInputs
      names: ${system.dense}

system:
  name: adnn_d
  steps:
    joint:
      add: [network]
      tuner: ${trainer}
    adnn_d:
      post: true
