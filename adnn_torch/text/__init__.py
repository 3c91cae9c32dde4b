"""Lines, tokenising, vocabularies, lattices, and the record for one input."""
