# @package _global_
# Hiero with the two scorers that see the source sentence, and then the sparse features.
defaults:
  - hiero
  - /feature@features.lexicon: lexicon
  - /feature@features.selection: selection
  - /feature@features.sparse: sparse
  - /tuner@tuners.sparse: svm
  - _self_

system:
  name: best
  steps:
    context:
      add: [lexicon, selection]
      post: true
    best:
      add: [sparse]
      tuner: ${tuners.sparse}
      post: true
