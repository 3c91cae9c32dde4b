# @package _global_
# The neural model alone. The rules are untuned, and serve only to explain its translations.
defaults:
  - /feature@features.transformer: transformer
  - _self_

beam:
  size: 4
  forest: false
  copy_unknown: false

system:
  name: transformer
  steps:
    transformer:
      add: [transformer]
      beam: true
      iterations: 2
