"""Statistics of a model's answers, in NumPy."""
