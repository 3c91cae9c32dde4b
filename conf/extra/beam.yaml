# @package _global_
# A second pass: an attentional LSTM's beam search, guided by the forest.
defaults:
  - /feature@features.attention: attention
  - _self_

system:
  steps:
    beam:
      add: [attention]
      beam: true
      iterations: 3
