"""Word lattices: the PLF format, and the graphs that are made of it. See `docs/translating.md`."""
