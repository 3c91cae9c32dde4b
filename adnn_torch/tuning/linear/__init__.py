"""Tuners that hold every network constant, and fit the weights alone."""
