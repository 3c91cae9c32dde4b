"""N-gram language models: estimation, and queries through KenLM."""
