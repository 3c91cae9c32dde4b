# Defaults that are not here are in adnn_torch/training/config.py; `--cfg job` prints them all.
defaults:
  - schema
  - _self_
  - tuner: auto
  - post_tuner: null
  - objective: listwise
  - optimizer: pcg
  - autoencoder: null
  - system: adnn_e
  - data: demo
  - extra: []
  - preset: null
  - launcher: null
  - search: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${cache_dir}/sweeps/${now:%Y-%m-%d_%H-%M-%S}
