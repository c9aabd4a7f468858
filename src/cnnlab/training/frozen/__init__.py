"""Training behind a frozen network, which runs only once for each image."""
