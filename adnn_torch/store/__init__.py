"""The model folder. No other package knows that older formats exist."""
