defaults:
  - sparse@inputs
  - _self_

_target_: adnn_torch.features.codes.RuleCodes
layers: ${autoencoder.layers}
training: ${autoencoder.training}
fine_tune: false
