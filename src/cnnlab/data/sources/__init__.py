"""Readers of labelled data, a file for each form."""
