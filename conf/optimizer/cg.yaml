_target_: adnn_torch.optim.ConjugateGradient
max_iter: 3  # CGIter
