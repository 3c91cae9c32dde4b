# @package _global_
# The two papers joined: the autoencoder's code is AdNN's input, and the translation loss goes on
# to train the encoder.
defaults:
  - hiero
  - /feature@features.network: network
  - /feature@features.network.inputs: codes
  - _self_
  - override /autoencoder: n6

features:
  network:
    inputs:
      fine_tune: true

system:
  name: adnn_ae
  steps:
    joint:
      add: [network]
      tuner: ${trainer}
      cross_fit: true
    adnn_ae:
      post: true
      iterations: 2
