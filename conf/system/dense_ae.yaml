# @package _global_
# Baseline 3 of Zhao et al.: the autoencoder's codes beside the dense features alone.
defaults:
  - dense
  - /tuner@tuners.codes: slow_svm
  - /feature@features.codes: codes
  - _self_
  - override /autoencoder: n1

system:
  name: dense_ae
  steps:
    dense_ae:
      add: [codes]
      tuner: ${tuners.codes}
