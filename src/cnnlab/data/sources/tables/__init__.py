"""Tables of labels: CSV, TSV, plain lists, JSON, and rows of pixels."""
