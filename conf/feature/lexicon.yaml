_target_: adnn_torch.features.lexicon.NeuralLexicon
training:
  epochs: 4
