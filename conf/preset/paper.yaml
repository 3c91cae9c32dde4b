# @package _global_
# Liu et al. as printed (section 5.1), with the values of their Japanese-English task.
# For Chinese-English they use trainer.loss_weight=10 trainer.iterations=16.
defaults:
  - _self_
  - override /tuner: pro
  - override /objective: paper
  - override /optimizer: cg  # with CGIter = 3

pop_limit: 100
nbest: 100
grammar:
  max_span: 10
system:
  # The paper's eight, and two for the words that no rule translates.
  dense: [lm, p_e_given_f, p_f_given_e, lex_e_given_f, lex_f_given_e, words, rules, glue,
          pass_through, unknown_words]
embedding:
  scale: null
  trainable: false
  pooled: false
features:
  network:
    initial_scale: 0.05
    output_scale: 0.0
cross_fit:
  sentences: 0
trainer:
  loss_weight: 30  # lambda
  iterations: 20  # MaxIter
  batches: 200  # T
  select: last
  anchored: false
  averaged: false
  calibrated: false
  length_ratio: null
