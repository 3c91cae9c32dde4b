"""The grammars, weights and k-best lists of cdec, Moses and Joshua."""
