"""Joshua's grammars and configuration."""
