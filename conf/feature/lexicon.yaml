_target_: lexicon
training:
  epochs: null  # the usual number, and up to 25 on a small corpus
  usual_epochs: 2.5
