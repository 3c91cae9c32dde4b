"""The cached stages of a run."""
