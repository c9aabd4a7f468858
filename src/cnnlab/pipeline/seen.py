"""Finds the images that a run has learnt from, and their siblings, in other data."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cnnlab.config.schema import Data
from cnnlab.data.dataset import decode_source, groups_of
from cnnlab.data.images.loading import ImageSpec
from cnnlab.data.listing import TEST, VALIDATION, Listing
from cnnlab.data.sources.builtin import BUILTINS
from cnnlab.data.sources.reading import read_source
from cnnlab.data.splitting.sampling import Rows
from cnnlab.errors import CnnlabError
from cnnlab.progress import SILENT, Progress
from cnnlab.runs.folder import SPLITS, Run, recorded_splits


def seen_by(
    run: Run,
    splits: set[str],
    listing: Listing,
    data: Data,
    progress: Progress,
    own: Listing | None = None,
) -> tuple[NDArray[np.bool_], Rows]:
    """Return which images were in those `splits` of the run, and each image's group.

    `own` is the run's source, if that has been read already.
    """
    keys = {key for key, side in recorded_splits(run.folder / SPLITS).items() if side in splits}
    pool, count = _with_seen_images(listing, run, own, keys), len(listing.items)
    pooled = decode_source(pool, data, ImageSpec(**run.record.image), progress)
    groups = groups_of(pool, data, pooled, progress)
    seen = np.array([digest in keys for digest in pooled.digests.tolist()])
    seen[count:] = True
    # Training parts doubtful siblings only where the user's own splits do.
    given = any(item.split in (VALIDATION, TEST) for item in listing.items)
    roots = groups.sure if given else groups.likely
    return np.isin(roots, roots[seen])[:count], groups.likely[:count]


def _with_seen_images(
    listing: Listing, run: Run, own: Listing | None, seen: set[int | str]
) -> Listing:
    """Append the files that the model has learnt from, if they are still at hand."""
    if run.record.source in BUILTINS or not isinstance(listing.images, list):
        return listing
    with suppress(CnnlabError):
        own = own or read_source(run.config.data, SILENT, run.record.classes)
    if own is None or not isinstance(own.images, list):
        return listing
    scored = set(listing.images)
    pairs = zip(own.items, own.images, strict=True)
    extra = {path: item for item, path in pairs if item.name in seen and path not in scored}
    return replace(
        listing, items=[*listing.items, *extra.values()], images=[*listing.images, *extra]
    )
