_target_: selection
training:
  epochs: 3
