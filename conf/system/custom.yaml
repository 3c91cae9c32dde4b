# @package _global_
# Your own feature, trained like AdNN's network:
#   system=custom features.custom._target_=my_file.MyFeature +features.custom.my_option=8
defaults:
  - hiero
  - _self_

features:
  custom:
    _target_: ???

system:
  name: custom
  steps:
    joint:
      add: [custom]
      tuner: ${trainer}
      cross_fit: true
    custom:
      post: true
      iterations: 2
