"""Scorers of each target word, given the words before it and its place in the source."""
