"""Rules to tensors: the features that a model can add to the search."""
