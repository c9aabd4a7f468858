"""Image files, decoded as they are stored."""
