# The outside Transformer's settings for eole 0.6.4. `experiments.anchor` adds the files and steps.
seed: 1
share_vocab: false  # so the softmax spends no time on the source's subwords
report_every: 200

model:
  architecture: transformer
  hidden_size: 192
  heads: 4
  head_dim: 48
  query_norm: true
  key_norm: true
  transformer_ff: 384
  mlp_activation_fn: gated-silu
  encoder: {layers: 3}
  decoder: {layers: 2}
  share_embeddings: false
  share_decoder_embeddings: false
  rope_config: {rotary_theta: 10000}
  embeddings:
    word_vec_size: 192
    normalize: true
    position_encoding_type: Rotary

training:
  world_size: 1
  gpu_ranks: []
  num_workers: 0
  self_attn_backend: pytorch
  batch_type: tokens
  normalization: tokens
  batch_size: 1000
  optim: adamw
  adam_beta2: 0.98
  weight_decay: 0.01
  learning_rate: 0.002
  decay_method: cosine
  max_grad_norm: 1
  param_init_method: normal
  param_init: 0.04
  label_smoothing: 0.1
  dropout: [0.1]
  attention_dropout: [0.0]
