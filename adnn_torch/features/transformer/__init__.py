"""A Transformer that is trained on the bitext, as a step scorer."""
