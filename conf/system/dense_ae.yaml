# @package _global_
# Baseline 3 of Zhao et al.: the autoencoder's codes beside the dense features alone.
defaults:
  - dense
  - /tuner@tuners.codes: svm
  - /feature@features.codes: codes
  - _self_
  - override /autoencoder: n1

tuners:
  codes:
    interpolation: 0.0125

system:
  name: dense_ae
  steps:
    dense_ae:
      add: [codes]
      tuner: ${tuners.codes}
