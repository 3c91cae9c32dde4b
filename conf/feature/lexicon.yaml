_target_: lexicon
training:
  epochs: 2.5
