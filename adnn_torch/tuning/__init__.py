"""Fitting a model's parameters to a metric over a pool of k-best lists."""
