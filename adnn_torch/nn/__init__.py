"""Plain torch modules, which know nothing of rule tables."""
