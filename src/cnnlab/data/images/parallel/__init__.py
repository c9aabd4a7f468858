"""Decoding on all cores."""
