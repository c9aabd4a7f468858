"""What one request may ask of the server."""

BODY_BYTES = 32 * 10**6
PICTURES = 64
PIXELS = 64 * 10**6
"""Of one picture."""
UPLOAD_SECONDS = 60
CONNECTIONS = 128
