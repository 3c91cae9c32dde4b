_target_: adnn_torch.features.attention.AttentionRescorer
training:
  epochs: 8
