"""Tuners that train the networks too, by the gradient of a loss."""
