# For the autoencoder's codes, with the step of section 4.2 in Zhao et al.
defaults:
  - svm
  - _self_

interpolation: 0.0125
pairs:
  keep: 50  # a pair holds every code, so it takes far more memory than with sparse features alone
