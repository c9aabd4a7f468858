"""Reads the table that the user names, with the tables of its other splits."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from cnnlab.config.schema import Data
from cnnlab.data.listing import TRAIN, UNSPLIT, Listing
from cnnlab.data.sources.leftovers import unused_images
from cnnlab.data.sources.tables.discovery import require_real_labels, with_splits_settled
from cnnlab.data.sources.tables.finding import Finder
from cnnlab.data.sources.tables.joining import joined, table_names
from cnnlab.data.sources.tables.parsing import NoLabelsError
from cnnlab.data.sources.tables.pixels import pixel_layout, read_pixel_tables
from cnnlab.data.sources.tables.sheets import Sheet, read_sheet
from cnnlab.data.sources.tree import Folder, scan
from cnnlab.data.sources.words import UNLABELLED, is_surely_split, split_in, words
from cnnlab.data.text import listed

_FOLDERS_OF_TABLES = frozenset(
    {"annotations", "annotation", "labels", "meta", "metadata", "lists", "splits", "csv"}
)


def read_table(path: Path, data: Data, known: Collection[str] = ()) -> Listing:
    split = split_in(path.stem) or (split_in(path.parent.name) if _in_split_folder(path) else "")
    companions = dict(_companions(path)) if split == TRAIN else {}
    if pixel_layout(path):
        return read_pixel_tables(path, companions, data.columns)
    finder = Finder(_search_root(path))
    sheets, notes = [read_sheet(path, split, finder, data.columns, known)], []
    own_splits = any(row.split for row in sheets[0].rows)
    for other, its_split in {} if own_splits else companions.items():
        try:
            its_finder = finder if other.parent == path.parent else Finder(other.parent)
            sheet = read_sheet(other, its_split, its_finder, data.columns, known)
            require_real_labels(sheet)
            sheets.append(sheet)
        except NoLabelsError:
            notes.append(f"Left out {os.path.relpath(other, path.parent)}, which labels no images.")
    if len(sheets) > 1:
        sheets = with_splits_settled(sheets)
        named = zip(table_names(sheets), sheets, strict=True)
        notes.append(f"Splits: {listed(f'{name} is {sheet.split}' for name, sheet in named)}.")
    listing = joined(sheets, data, known)
    return replace(listing, notes=(*notes, *listing.notes, *_unlisted(sheets, path)))


def _in_split_folder(path: Path) -> bool:
    """A project's folder may be named `my_test`, so a loose name needs a partner beside it."""
    return is_surely_split(path.parent.name) or any(_companions(path))


def _companions(path: Path) -> Iterator[tuple[Path, str]]:
    """Yield `val_list.txt` for `train_list.txt`, and `test/labels.csv` for `train/labels.csv`."""
    others: list[tuple[Path, str]] = []
    if split_in(path.stem) == TRAIN:
        beside = (other for other in path.parent.iterdir() if other.suffix == path.suffix)
        others += [(other, other.stem) for other in beside]
    if split_in(path.parent.name) == TRAIN:
        folders = [
            one for one in path.parent.parent.glob("*/") if _alike(one.name, path.parent.name)
        ]
        others += [(other, one.name) for one in folders for other in one.glob(f"*{path.suffix}")]
    for other, name in sorted(others):
        if split_in(name) not in (TRAIN, UNSPLIT, UNLABELLED) and _alike(other.stem, path.stem):
            yield other, split_in(name)


def _alike(name: str, other: str) -> bool:
    """Tell whether two names differ only in their split, so that fold 1 never meets fold 2."""
    rests = [
        ([word for word in words(one) if not split_in(word)], [*filter(str.isdigit, one)])
        for one in (name, other)
    ]
    return rests[0] == rests[1]


def _search_root(path: Path) -> Path:
    folder = path.parent
    apart = folder.name.lower() in _FOLDERS_OF_TABLES and not scan(folder).count
    return folder.parent if apart else folder


def _unlisted(sheets: list[Sheet], path: Path) -> list[str]:
    """Count the images that lie beside the listed ones."""
    files = {row.file for sheet in sheets for row in sheet.rows}
    folders = sorted({Path(file).parent for file in files if "\0" not in file})
    tree = Folder(path.parent, [scan(one, deep=False) for one in folders if _can_list(one)])
    tree.count = len(files) + sum(folder.count for folder in tree.folders)
    note = unused_images(tree, files, f"that {path.name} does not list")
    return [note] if note else []


def _can_list(folder: Path) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.R_OK)  # noqa: PTH112  It takes any text.
