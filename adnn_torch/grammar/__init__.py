"""Rule tables, and where they come from: a corpus index or a grammar file."""
