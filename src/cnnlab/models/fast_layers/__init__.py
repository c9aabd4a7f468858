"""Layers that train faster than the stock ones, with the same weights."""
