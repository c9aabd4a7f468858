"""A table with a label and a column for each pixel, as contests on MNIST have."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cnnlab.config.columns import Columns
from cnnlab.data.listing import TRAIN, UNSPLIT, Item, Listing
from cnnlab.data.sources.tables.cells import is_blank, refuse_near_labels
from cnnlab.data.sources.tables.headers import places, word
from cnnlab.data.sources.tables.parsing import (
    SEPARATORS,
    TITLE_ROWS,
    NoLabelsError,
    clean,
    readable,
)
from cnnlab.data.sources.tree import has_image_suffix
from cnnlab.data.sources.words import settled
from cnnlab.data.text import counted, listed
from cnnlab.errors import DataError

_FEWEST_PIXELS = 64
_SAMPLE_ROWS = 100
_LONGEST_LINE = 2**24
_NUMBER = re.compile(r"[-+]?[0-9.]+(e[-+]?[0-9]+)?", re.I)
_PIXEL_HEADER = re.compile(r"(pixel|pix|px|p|x|v|f|feature|col)?[0-9]+(x?[0-9]+)?")


@dataclass(frozen=True)
class PixelLayout:
    separator: str
    skipped_lines: int
    header: list[str]
    pixels: list[int]
    others: list[int]


def pixel_layout(path: Path) -> PixelLayout | None:
    """Look at the first lines only. Return None for any other kind of table."""
    if "json" in path.suffix.lower():
        return None
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = list(islice(iter(lambda: file.readline(_LONGEST_LINE), ""), _SAMPLE_ROWS))
    for at, line in enumerate(lines[:TITLE_ROWS]):
        separator = max(SEPARATORS, key=line.count)
        if line.count(separator) >= _FEWEST_PIXELS - 1 and line.strip(separator + "\n"):
            rows = [[cell.strip(' "\n') for cell in one.split(separator)] for one in lines[at:]]
            if sum(map(bool, rows[0])) >= _FEWEST_PIXELS:
                return _layout([row for row in rows if len(row) == len(rows[0])], separator, at)
    return None


def read_pixel_tables(path: Path, companions: dict[Path, str], columns: Columns) -> Listing:
    items: list[Item] = []
    parts: list[NDArray[Any]] = []
    notes = []
    for file, split in {path: TRAIN, **companions}.items():
        try:
            labels, values = _read(file, columns)
        except NoLabelsError:
            if file == path:
                raise
            notes.append(f"Left out {file.name}, which has no labels.")
            continue
        if parts and values.shape[1] != parts[0].shape[1]:
            raise DataError(f"{path} and {file} have different numbers of pixel columns.")
        split = settled(split, companions.values())
        kept = [at for at, label in enumerate(labels) if not is_blank(label)]
        if len(kept) < len(labels):
            notes.append(f"Left out {counted(len(labels) - len(kept), 'row')} with no label.")
            values = values[kept]
        notes += [f"{file.name} is the {split} split."] if parts else []
        items += [Item(f"{file.stem}/{at}", (labels[at],), split) for at in kept]
        parts.append(values)
    if len(parts) == 1:
        items = [Item(item.name, item.labels, UNSPLIT) for item in items]
    if len({bool(part.max(initial=0) < 2) for part in parts}) > 1:
        raise DataError(f"{path} and its other splits mix pixels in 0..1 with larger ones.")
    refuse_near_labels({item.label for item in items}, path)
    images = _as_images(np.concatenate(parts), path)
    return Listing(items, np.ascontiguousarray(images), notes=tuple(notes))


def _layout(rows: list[list[str]], separator: str, first_line: int) -> PixelLayout | None:
    first, width = rows[0], len(rows[0])
    if len(rows) < 2 or any(map(has_image_suffix, rows[1])):
        return None
    numbers = [cell for cell in first if _NUMBER.fullmatch(cell)]
    # pandas heads the columns of an array with 0, 1, 2 and so on.
    if len(numbers) < width - 1 or len(set(numbers)) == len(numbers):
        pixels = [at for at, cell in enumerate(first) if _PIXEL_HEADER.fullmatch(word(cell))]
        if len(pixels) < _FEWEST_PIXELS:
            return None
        header, first_line = first, first_line + 1
    else:
        header, pixels = [str(at + 1) for at in range(width)], list(range(width))
    others = sorted(set(range(width)) - set(pixels))
    if not others and not _shape(width):
        # The label is first or last, and has fewer values than a pixel that varies.
        variety = {at: len({row[at] for row in rows[1:]}) for at in (0, width - 1)}
        others = [min(variety, key=lambda at: (variety[at] == 1, variety[at]))]
        pixels.remove(others[0])
    flags = all(row[at] in ("0", "1", "") for row in rows[1:] for at in pixels)
    if flags and not (_shape(len(pixels)) and places(header, Columns(), "label")):
        return None  # These are 0/1 columns for many numbered classes.
    return PixelLayout(separator, first_line, header, pixels, others)


def _label_column(layout: PixelLayout, columns: Columns, path: Path) -> int:
    header = layout.header
    ids = places(header, Columns(), "path")
    others = [at for at in layout.others if header[at] and at not in ids]
    found = places(header, columns, "label") or ([] if columns.label else others)
    if len(found) == 1:
        return found[0]
    names = listed(header[at] for at in layout.others) or "none"
    raise (DataError if found else NoLabelsError)(
        f"{path} needs one column of labels beside its pixels, and has these: {names}. "
        "Name one 'label', or set data.columns.label."
    )


def _read(path: Path, columns: Columns) -> tuple[list[str], NDArray[Any]]:
    layout = pixel_layout(path)
    if layout is None:
        raise NoLabelsError(f"{path} has no columns of pixels.")
    label, line_number = _label_column(layout, columns, path), 0
    pixels = [at for at in layout.pixels if at != label]

    def lines() -> Iterator[str]:
        nonlocal line_number
        with path.open(encoding="utf-8-sig") as file:
            for line_number, line in enumerate(file, 1):
                if line_number > layout.skipped_lines and line.strip(layout.separator + " \n"):
                    _require_width(line, layout, f"{path}, line {line_number}")
                    yield line

    for kind in (np.uint8, np.float32):  # Bytes are far quicker to read, and smaller.
        try:
            with readable(path):
                rows = np.loadtxt(
                    lines(),
                    np.dtype([("label", object), ("pixels", kind, (len(pixels),))]),
                    comments=None,
                    delimiter=layout.separator,
                    quotechar='"',
                    usecols=[label, *pixels],
                    ndmin=1,
                )
            return list(map(clean, rows["label"])), rows["pixels"]
        except ValueError as error:
            reason = str(error).partition(" to ")[0] + " to a number"
    raise DataError(f"{path}, line {line_number}: {reason}. Every pixel needs one.")


def _require_width(line: str, layout: PixelLayout, where: str) -> None:
    width = line.count(layout.separator) + 1
    if width != len(layout.header):
        width = len(next(csv.reader([line], delimiter=layout.separator)))
    if width != len(layout.header):
        raise DataError(
            f"{where} has {width:,} cells, but the first row has {len(layout.header):,}."
        )


def _shape(count: int) -> tuple[int, int] | None:
    """Return the side and the channels of a square image with this many values."""
    shapes = ((isqrt(count // channels), channels) for channels in (1, 3))
    return next(
        ((side, channels) for side, channels in shapes if side**2 * channels == count), None
    )


def _as_images(values: NDArray[Any], path: Path) -> NDArray[Any]:
    shape = _shape(values.shape[1])
    if shape is None or not len(values):
        raise DataError(
            f"{path} has {len(values):,} labelled rows of {values.shape[1]:,} pixels, which make "
            "no square grey or RGB images. Save them as an .npz, which records their shape."
        )
    side, channels = shape
    mixed = values.reshape(-1, side, side, channels)
    planes = values.reshape(-1, channels, side, side).transpose(0, 2, 3, 1)
    # Colours come pixel by pixel or plane by plane, and only the right order gives smooth pictures.
    return min(mixed, planes, key=_roughness)


def _roughness(images: NDArray[Any]) -> float:
    sample = images[:_SAMPLE_ROWS].astype(np.float32)
    return sum(float(np.abs(np.diff(sample, axis=axis)).mean()) for axis in (1, 2))
