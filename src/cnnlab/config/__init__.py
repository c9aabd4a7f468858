"""The config: its schema, YAML, overrides and presets."""
