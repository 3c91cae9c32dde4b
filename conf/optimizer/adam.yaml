# Any other torch optimiser works the same way: optimizer._target_=torch.optim.Adagrad
_target_: torch.optim.Adam
lr: 0.01
