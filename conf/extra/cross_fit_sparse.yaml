# @package _global_
# The sparse features of Zhao et al., trained on the training corpus by cross-fitting.
defaults:
  - /feature@features.corpus_sparse: sparse
  - _self_

system:
  steps:
    cross_fitted:
      add: [corpus_sparse]
      tuner: ${trainer}
      cross_fit: true
