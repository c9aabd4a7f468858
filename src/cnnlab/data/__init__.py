"""From files to labelled pixels, in NumPy."""
