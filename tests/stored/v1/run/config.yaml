data:
  name: files
  dir: corpus
  folder: null
  download: null
  synthetic: false
  src: syn
  tgt: en
  max_length: 200
  train:
    src: null
    tgt: null
    file: null
    lines: null
  tune:
    src: null
    tgt: null
    file: null
    lines: null
  dev:
    src: null
    tgt: null
    file: null
    lines: null
  test:
    src: null
    tgt: null
    file: null
    lines: null
text:
  tokenize: false
  case: keep
alignment:
  file: null
  seed: 1
  samplers: 1
lm:
  order: 4
  file: null
grammar:
  max_nonterminals: 2
  max_source_symbols: 5
  max_target_symbols: 12
  max_span: 10
  min_gap: 1
  samples: 2000
  max_targets: 30
embedding:
  dimension: 4
  epochs: 1.0
  max_words: 8000000
  vocabulary: 30000
  scale: 0.3
  trainable: true
  pooled: true
  seed: 1
  source_text: null
  target_text: null
  source_vectors: null
  target_vectors: null
system:
  name: adnn_d
  dense:
  - lm
  - p_e_given_f
  - p_f_given_e
  - lex_e_given_f
  - lex_f_given_e
  - words
  - rules
  - glue
  - pass_through
  - unknown_words
  - log_pair_count
  - log_sample_count
  - singleton_pair
  - singleton_source
  steps:
    hiero:
      add: []
      tuner: null
      iterations: null
      post: false
      cross_fit: false
      rerank: false
      mbr_sharpness: []
    joint:
      add:
      - network
      tuner:
        iterations: 1
        select: last
        length_ratio: 1.0
        batches: 3
        loss_weight: 10000.0
        anchored: true
        averaged: true
      iterations: null
      post: false
      cross_fit: true
      rerank: false
      mbr_sharpness: []
    adnn_d:
      add: []
      tuner: null
      iterations: 2
      post: true
      cross_fit: false
      rerank: false
      mbr_sharpness: []
features:
  network:
    _target_: adnn_torch.features.network.RuleNetwork
    hidden:
    - 10
    initial_scale: 0.1
    inputs:
      _target_: adnn_torch.features.network.DenseInputs
      names:
      - lm
      - p_e_given_f
      - p_f_given_e
      - lex_e_given_f
      - lex_f_given_e
      - words
      - rules
      - glue
      - pass_through
      - unknown_words
      - log_pair_count
      - log_sample_count
      - singleton_pair
      - singleton_source
autoencoder: null
tuner:
  name: Pro
  iterations: 1
  select: best
  length_ratio: 1.0
  pairs:
    draws: 5000
    keep: 50
    min_gap: 0.05
  classifier: logistic
  l2: 0.001
  interpolation: 0.75
  selection_folds: 0
post_tuner: null
tuners: {}
trainer:
  iterations: 1
  select: last
  length_ratio: 1.0
  batches: 3
  loss_weight: 10000.0
  anchored: true
  averaged: true
objective:
  name: Listwise
  batch_size: 64
  sharpness: 1.0
  target_sharpness: 10.0
optimizer:
  _target_: torch.optim.Adam
  lr: 0.01
cross_fit:
  folds: 3
  sentences: 20
  nbest: 5
  shard: 2000
pop_limit: 10
nbest: 10
seed: 1
post_seed: null
metrics:
- bleu
device: cpu
threads: 1
cluster: null
run_dir: run
cache_dir: cache
