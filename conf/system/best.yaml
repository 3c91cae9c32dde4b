# @package _global_
# Hiero with the two scorers that see the source sentence.
defaults:
  - hiero
  - /feature@features.lexicon: lexicon
  - /feature@features.selection: selection
  - _self_

system:
  name: best
  steps:
    best:
      add: [lexicon, selection]
      post: true
