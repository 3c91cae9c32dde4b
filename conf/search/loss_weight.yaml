# @package _global_
# Choose lambda on dev with Optuna, without post-training (Liu et al., footnote 5). Each run
# already keeps its best iteration on dev, which chooses MaxIter.
defaults:
  - override /hydra/sweeper: optuna

system:
  steps:
    adnn_e: null
data:
  test:
    lines: 0
hydra:
  sweeper:
    direction: maximize
    n_trials: 8
    n_jobs: 1
    sampler:
      seed: 1
    params:
      trainer.loss_weight: tag(log, interval(100, 1000000))
