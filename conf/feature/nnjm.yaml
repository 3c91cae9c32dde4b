_target_: nnjm
training:
  epochs: 6
