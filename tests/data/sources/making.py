"""Builds layouts of empty image files, which is all that a listing looks at."""

from collections import Counter
from itertools import product
from pathlib import Path

from cnnlab.config.schema import Data
from cnnlab.data.sources.reading import read_source
from cnnlab.progress import SILENT


def touch(*patterns):
    """Make `d/PATTERN` for each choice in braces, as a shell would."""
    for pattern in patterns:
        pieces = pattern.replace("}", "{").split("{")
        choices = [piece.split(",") if at % 2 else [piece] for at, piece in enumerate(pieces)]
        for parts in product(*choices):
            write("".join(parts), "")


def write(name, text):
    path = Path("d", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else "\n".join(text) + "\n", "utf-8")


def read(name="", known=(), **settings):
    return read_source(Data(source=str(Path("d", name).resolve()), **settings), SILENT, known)


def tally(listing):
    return Counter((item.split, item.label) for item in listing.items)


def each(count, splits, classes="cat dog"):
    return dict.fromkeys(product(splits.split() or [""], classes.split()), count)


def files(listing):
    return [Path(file).relative_to(Path("d").resolve()).as_posix() for file in listing.images]


def notes(listing):
    return "\n".join(listing.notes)
