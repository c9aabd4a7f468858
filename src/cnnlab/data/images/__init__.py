"""From files and arrays to a model's pixels."""
