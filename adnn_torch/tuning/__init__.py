"""Fitting a model's parameters to BLEU over a pool of k-best lists."""
