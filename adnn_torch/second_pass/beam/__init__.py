"""A beam search over words, guided by step scorers and by the forest."""
