"""One scale for all the 16-bit and float images of a data set."""

from cnnlab.data.listing import Listing
from cnnlab.progress import Progress


def pixel_range(listing: Listing, progress: Progress) -> tuple[float, float] | None:
    """Return black and white, or None if every image has 8 bits."""
    return None
