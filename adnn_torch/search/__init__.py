"""The first pass: the additive model, forests, k-best lists and forced decoding."""
