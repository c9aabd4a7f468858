"""What is in a source, and what is wrong with it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cnnlab.config.schema import Data
from cnnlab.data.dataset import groups_of, judge_unreadable, unsplit, with_splits
from cnnlab.data.images.contents import KIND, contents_of
from cnnlab.data.images.decoding import LOADER, Decoded, decode
from cnnlab.data.images.many import native_shapes
from cnnlab.data.images.ranges import pixel_range
from cnnlab.data.labels import classes_of
from cnnlab.data.listing import TRAIN, UNSPLIT, Listing
from cnnlab.data.rows import cached_rows
from cnnlab.data.sources.builtin import BUILTINS
from cnnlab.data.splitting.assignment import EarlierSplits
from cnnlab.data.splitting.grouping import Groups, find_groups, group_notes
from cnnlab.data.splitting.likeness import THUMBNAIL
from cnnlab.data.splitting.sampling import Rows, members
from cnnlab.data.text import listed, natural_key
from cnnlab.errors import DataError
from cnnlab.progress import Progress


@dataclass(frozen=True)
class Group:
    """Rows of the listing that show one picture, or one object."""

    rows: list[int]
    identical: bool
    across_splits: bool
    across_labels: bool


@dataclass(frozen=True)
class Audit:
    listing: Listing
    counts: dict[str, dict[str, int]]
    """By class, then by split."""
    totals: Counter[str]
    sizes: Counter[tuple[int, int]]
    unreadable: dict[int, str]
    copies: list[Group]
    """The most harmful first."""
    siblings: list[Group]
    """Copies, and also shots of one object."""
    notes: list[str]
    plan: list[str]
    """What `train` would do."""


def audit(listing: Listing, data: Data, earlier: EarlierSplits | None, progress: Progress) -> Audit:
    decoded = decode(listing, replace(THUMBNAIL, range=pixel_range(listing, progress)), progress)
    items = listing.items
    tally = Counter((name, item.split or "all") for item in items for name in item.labels)
    totals = Counter(item.split or "all" for item in items)
    classes = listing.classes or sorted({label for label, _ in tally}, key=natural_key)
    counts = {label: {split: tally[label, split] for split in totals} for label in classes}
    notes = list(listing.notes)
    trained = {name for item in items if item.split in (TRAIN, UNSPLIT) for name in item.labels}
    if untrained := [label for label in classes if label not in trained]:
        notes.append(f"No training images for: {listed(untrained)}.")
    # Here the copies in a built-in set are of interest too.
    groups = find_groups(listing, decoded, data.group, progress)
    siblings = _described(listing, decoded, groups.likely)
    copies = _described(listing, decoded, groups.copies)
    if data.source in BUILTINS:
        groups = groups_of(listing, data, decoded, progress)
    plan = _plan(listing, data, decoded, groups, earlier)
    sizes = _sizes(listing, progress)
    return Audit(listing, counts, totals, sizes, decoded.unreadable, copies, siblings, notes, plan)


def _plan(
    listing: Listing, data: Data, decoded: Decoded, groups: Groups, earlier: EarlierSplits | None
) -> list[str]:
    try:
        judge_unreadable(listing.items, decoded.unreadable)
        whole = unsplit(listing, classes_of(listing), decoded, groups.likely)
        dataset = with_splits(whole, groups, data, earlier)
    except DataError as error:
        return [f"`cnnlab train` would stop: {error}"]
    plan = f"`cnnlab train` would use these images: {dataset.described()}."
    return [plan, *group_notes(listing.items, groups), *dataset.notes]


def _sizes(listing: Listing, progress: Progress) -> Counter[tuple[int, int]]:
    if not isinstance(listing.images, list):
        return Counter({listing.images.shape[1:3]: len(listing.images)})
    paths = listing.images

    def measure(rows: Rows) -> Iterator[tuple[int, ...] | None]:
        with progress.task("Measuring images", len(rows)) as advance:
            for shape in native_shapes([paths[row] for row in rows]):
                yield shape and shape[:2]
                advance(1)

    keys = contents_of(paths, progress).keys
    sizes = cached_rows(KIND, (LOADER, "size"), keys, (2,), np.int32, measure)
    return Counter((height, width) for height, width in sizes.tolist() if height)


def _described(listing: Listing, decoded: Decoded, roots: Rows) -> list[Group]:
    found = [
        Group(
            rows,
            identical=len(set(decoded.digests[rows].tolist())) == 1,
            across_splits=len({listing.items[row].split for row in rows}) > 1,
            across_labels=len({listing.items[row].label for row in rows}) > 1,
        )
        for rows in members(roots)
    ]
    return sorted(found, key=lambda one: (not one.across_labels, not one.across_splits))
