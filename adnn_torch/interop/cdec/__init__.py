"""cdec's grammars, weights and configuration."""
