"""What is in a source, and what is wrong with it."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from cnnlab.data.images.decoding import Decoded, decode
from cnnlab.data.images.loading import native_shape
from cnnlab.data.listing import TRAIN, UNSPLIT, Listing
from cnnlab.data.splitting.sampling import connected, pairs_sharing
from cnnlab.data.splitting.siblings import THUMBNAIL, near_pairs
from cnnlab.data.text import listed, natural_key
from cnnlab.progress import Progress


@dataclass(frozen=True)
class Copies:
    """Rows of the listing that show one picture."""

    rows: list[int]
    identical: bool
    across_splits: bool
    across_labels: bool


@dataclass(frozen=True)
class Audit:
    listing: Listing
    counts: dict[str, dict[str, int]]
    """By class, then by split."""
    sizes: Counter[tuple[int, int]]
    unreadable: dict[int, str]
    copies: list[Copies]
    """The most harmful first."""
    notes: list[str]


def audit(listing: Listing, progress: Progress) -> Audit:
    decoded = decode(listing, THUMBNAIL, progress)
    tally = Counter((item.label, item.split or "all") for item in listing.items)
    splits = dict.fromkeys(split for _, split in tally)
    classes = listing.classes or sorted({label for label, _ in tally}, key=natural_key)
    counts = {label: {split: tally[label, split] for split in splits} for label in classes}
    notes = list(listing.notes)
    trained = {item.label for item in listing.items if item.split in (TRAIN, UNSPLIT)}
    if untrained := [label for label in classes if label not in trained]:
        notes.append(f"No training images for: {listed(untrained)}.")
    sizes = _sizes(listing, progress)
    with progress.task("Looking for copies"):
        copies = _copies(listing, decoded)
    return Audit(listing, counts, sizes, decoded.unreadable, copies, notes)


def _sizes(listing: Listing, progress: Progress) -> Counter[tuple[int, int]]:
    if not isinstance(listing.images, list):
        return Counter({listing.images.shape[1:3]: len(listing.images)})
    sizes = Counter[tuple[int, int]]()
    with progress.task("Measuring images", len(listing.images)) as advance:
        for path in listing.images:
            if shape := native_shape(path):
                sizes[shape[:2]] += 1
            advance(1)
    return sizes


def _copies(listing: Listing, decoded: Decoded) -> list[Copies]:
    digests = [
        "" if row in decoded.unreadable else digest
        for row, digest in enumerate(decoded.digests.tolist())
    ]
    exact = pairs_sharing(digests)
    distinct = np.setdiff1d(np.arange(len(digests)), [*decoded.unreadable, *(b for _, b in exact)])
    roots = connected(len(digests), exact + near_pairs(decoded.pixels, distinct))
    groups = defaultdict(list)
    for row, root in enumerate(roots.tolist()):
        groups[root].append(row)
    found = [
        Copies(
            rows,
            identical=len({digests[row] for row in rows}) == 1,
            across_splits=len({listing.items[row].split for row in rows}) > 1,
            across_labels=len({listing.items[row].label for row in rows}) > 1,
        )
        for rows in groups.values()
        if len(rows) > 1
    ]
    return sorted(found, key=lambda one: (not one.across_labels, not one.across_splits))
