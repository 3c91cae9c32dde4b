"""Moses's rule tables, configuration and XML input."""
