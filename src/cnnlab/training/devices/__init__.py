"""Processors, precisions and distribution."""
