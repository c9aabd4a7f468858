"""Train CNN image classifiers from YAML configs."""
