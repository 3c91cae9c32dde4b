# @package _global_
# The full system of Zhao et al., tuned in its stages: dense, then sparse, then the codes.
defaults:
  - sparse
  - /tuner@tuners.codes: slow_svm
  - /feature@features.codes: codes
  - _self_
  - override /autoencoder: n6

system:
  name: sparse_ae
  steps:
    sparse_ae:
      add: [codes]
      tuner: ${tuners.codes}

features:
  codes:
    inputs:
      families: ${features.sparse.families}
