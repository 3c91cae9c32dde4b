"""Stages, their cache, the model folder and the command line. Only this package knows Hydra."""
