_target_: adnn_torch.features.selection.RuleSelection
training:
  epochs: 5
