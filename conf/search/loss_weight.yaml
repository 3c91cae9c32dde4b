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
    n_trials: 12
    n_jobs: 1  # so that each trial learns from all before it
    sampler:
      seed: 1
      n_startup_trials: 4  # random ones; the rest are drawn near the best so far
    params:
      trainer.loss_weight: tag(log, interval(100, 1000000))
