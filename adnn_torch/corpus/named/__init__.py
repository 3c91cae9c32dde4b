"""The named corpora: where they come from, and the recipes that build their splits."""
