"""Settings as they are typed: YAML, `--set`, keys, and messages about them."""
