_target_: transformer
dimension: null  # unless one of these two is given, both follow from the work
hidden: null
encoder_layers: 3
decoder_layers: 2
dropout: null  # 0.3 for a small corpus, and down to 0.15 for a larger one
reverse: true  # it learns both directions, and the reverse one judges finished translations
training:
  # The least of these three and the run's `budget` counts. Without any, the corpus decides.
  updates: null
  epochs: null
  minutes: null  # of CPU time, or on the clock with a GPU
  dropout_epochs: 30  # over which the dropout rises from zero
  weight_decay: 0.55  # for each epoch, so that a small corpus gets more
  guidance: 0.3  # how much the word alignment teaches it where to look
