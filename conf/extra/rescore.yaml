# @package _global_
# A second pass: rescore the k-best lists with an attentional translation model.
defaults:
  - /feature@features.attention: attention
  - _self_

system:
  steps:
    rescored:
      add: [attention]
      rerank: true
