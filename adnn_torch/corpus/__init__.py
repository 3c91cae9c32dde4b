"""Splits, their readers, the named corpora, checks and word alignment."""
