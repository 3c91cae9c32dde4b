# @package _global_
# The full system of Zhao et al., tuned in its stages: dense, then sparse, then the codes.
defaults:
  - sparse
  - /tuner@tuners.codes: slow_svm
  - /feature@features.codes: codes
  - _self_
  - override /autoencoder: n6

# The sparse stage's problem again, so that the codes are all that differs.
tuners:
  codes:
    anchored: false  # the sparse weights are still measured from zero
    classifier: ${tuners.sparse.classifier}
    l2: ${tuners.sparse.l2}
    selection_folds: ${tuners.sparse.selection_folds}
    pairs:
      draws: ${tuners.sparse.pairs.draws}
      keep: ${tuners.sparse.pairs.keep}
      min_gap: ${tuners.sparse.pairs.min_gap}

system:
  name: sparse_ae
  steps:
    sparse_ae:
      add: [codes]
      tuner: ${tuners.codes}

features:
  codes:
    deferred: true  # encode only the rules that could win
    inputs:
      families: ${features.sparse.families}
