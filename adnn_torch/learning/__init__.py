"""Learning from new pairs at once: aligning them, keeping them, and translating with them."""
