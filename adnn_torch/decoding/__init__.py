"""The Python face of the search: the model, k-best lists and derivations."""
