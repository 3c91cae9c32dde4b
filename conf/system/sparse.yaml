# @package _global_
# Baseline 2 of Zhao et al.: the sparse features, tuned from the dense system's weights.
defaults:
  - dense
  - /tuner@tuners.sparse: svm
  - /feature@features.sparse: sparse
  - _self_

tuners:
  sparse:
    selection_folds: 3

system:
  name: sparse
  steps:
    sparse:
      add: [sparse]
      tuner: ${tuners.sparse}
