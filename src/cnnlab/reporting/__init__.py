"""Console output and figures, drawn from plain results."""
