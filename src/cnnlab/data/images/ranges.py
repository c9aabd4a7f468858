"""One scale for all the 16-bit and float images of a data set."""

import math
from collections.abc import Iterator

import numpy as np

from cnnlab.data.images import arrays
from cnnlab.data.images.contents import KIND, contents_of
from cnnlab.data.images.decoding import LOADER
from cnnlab.data.images.depth import BYTES, FRACTIONS, WIDE, Deep, Extent, Range, usual_range
from cnnlab.data.images.formats import files
from cnnlab.data.images.parallel.threads import in_threads, worker_count
from cnnlab.data.listing import Listing
from cnnlab.data.rows import Positions, cached_rows
from cnnlab.errors import DataError
from cnnlab.progress import Progress

_CUSTOMARY = (FRACTIONS, (-1.0, 1.0), *((0.0, 2.0**bits - 1) for bits in (8, 10, 12, 14, 16)))
_TOLERANCE, _LEAST_USED = 0.05, 0.25


def pixel_range(listing: Listing, progress: Progress) -> tuple[float, float] | None:
    """Return black and white, or None if every image has 8 bits.

    Arrays in 0..255 or 0..1 count as 8-bit images, since that is what they were made from.
    """
    images = listing.images
    if isinstance(images, list):
        paths = list(filter(files.is_deep_file, arrays.sampled(images)))
        extents = _file_extents(paths, progress) if paths else {}
        return _range_of_files(extents) if extents else None
    if not len(images) or not arrays.is_deep(images):
        return None
    limits = _range_of(arrays.extents_of(images))
    plain = limits in (FRACTIONS, BYTES) and limits == arrays.set_range(images)
    return None if plain else limits


def _file_extents(paths: list[str], progress: Progress) -> dict[str, Extent]:
    contents = contents_of(paths, progress)

    def measure(rows: Positions) -> Iterator[tuple[float, ...] | None]:
        with progress.task("Measuring the range of pixel values", len(rows)) as advance:
            extents = in_threads(_measured, (paths[row] for row in rows), worker_count(), 4)
            for row, extent in zip(rows.tolist(), extents, strict=True):
                contents.require_unchanged(row)
                yield extent and (*extent, True)
                advance(1)

    table = cached_rows(KIND, (LOADER, "extent"), contents.keys, (4,), np.float64, measure)
    return {
        path: Extent(low, high, bool(floats))
        for path, (low, high, floats, readable) in zip(paths, table.tolist(), strict=True)
        if readable
    }


def _measured(paths: list[str]) -> list[Extent | None]:
    def extent(path: str) -> Extent | None:
        try:
            with files.decoded(path, 1) as stored:
                return stored.content.extent if isinstance(stored.content, Deep) else None
        except files.UnreadableImageError:  # Loading the file gives the reason.
            return None

    return list(map(extent, paths))


def _range_of_files(extents: dict[str, Extent]) -> Range:
    fractions = [path for path, extent in extents.items() if extent.fills_fractions]
    others = {path: extent for path, extent in extents.items() if not extent.fills_fractions}
    if fractions and others:
        black, white = _range_of(list(others.values()))
        if white - black >= WIDE:  # Such a range is not applied to them.
            return black, white
        if white > 64 and min(len(fractions), len(others)) > len(extents) / 10:
            brightest = max(others, key=lambda path: others[path].high)
            raise DataError(
                f"{fractions[0]} has values in 0..1, but {brightest} reaches "
                f"{others[brightest].high:g}, and more files are like each. Save them all on one "
                f"scale or, if the first are truly that dark, set data.range=[{black:g},{white:g}]."
            )
    return _range_of(list(extents.values()))


def _range_of(extents: list[Extent]) -> Range:
    """Round, so that a few added images seldom change the range, and with it every cached row."""
    lows, highs, floats = map(sorted, zip(*extents, strict=True))
    spare = (len(extents) + 80) // 100  # One image in a hundred, such as a spoilt frame.
    low, high = lows[spare], highs[-1 - spare]
    if low >= high:
        return usual_range(Extent(high, low, floats[-1]))
    for black, white in _CUSTOMARY:
        slack = _TOLERANCE * (white - black)
        if black - slack <= low and high <= white + slack:
            if high - low >= _LEAST_USED * (white - black):
                return black, white
            break
    step = 2.0 ** math.floor(math.log2(high - low)) / 8
    return math.floor(low / step) * step, math.ceil(high / step) * step
