# @package _global_
# AdNN, then the three scorers that see the source sentence, then the sparse features. AdNN comes
# first so that cross-fitting need not train those scorers again for every fold.
defaults:
  - adnn_e
  - /feature@features.lexicon: lexicon
  - /feature@features.selection: selection
  - /feature@features.nnjm: nnjm
  - /feature@features.sparse: sparse
  - /tuner@tuners.sparse: svm
  - _self_
  - override /post_tuner: mira

system:
  name: best
  steps:
    adnn_e: null
    context:
      add: [lexicon, selection, nnjm]
      post: true
    best:
      add: [sparse]
      tuner: ${tuners.sparse}
      post: true
