"""Reads a folder by its class folders, by its tables or by the names of its files."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from cnnlab.config.columns import Columns
from cnnlab.config.schema import Data
from cnnlab.data.listing import TEST, TRAIN, UNSPLIT, VALIDATION, Listing
from cnnlab.data.sources.class_folders import read_class_folders
from cnnlab.data.sources.file_names import read_file_names
from cnnlab.data.sources.layout import TOP_FOLDER_PATTERN, top_folder
from cnnlab.data.sources.leftovers import leftover_notes, unread_files
from cnnlab.data.sources.tables.discovery import Discovered, discover, table_files
from cnnlab.data.sources.tables.joining import joined, table_names
from cnnlab.data.sources.tables.pixels import pixel_layout
from cnnlab.data.sources.tables.reading import read_table
from cnnlab.data.sources.tables.sheets import Sheet
from cnnlab.data.sources.tree import Folder, relative, scan
from cnnlab.data.sources.words import are_numbered, split_in
from cnnlab.data.text import counted, listed
from cnnlab.errors import DataError

_Read = tuple[Listing, list[Sheet], str]
"""The listing, the tables behind it, and why any other image is left out."""
_NAMED_FOR_LABELS = re.compile("label|truth|annot|train|class|target", re.I)
_NO_CLASS_FOLDER = "outside the class folders that are used"


def read_folders(root: Path, data: Data | None = None, known: Collection[str] = ()) -> Listing:
    data, tree = data or Data(source=str(root)), scan(root)
    if not tree.count:
        return _read_pixel_tables(tree, data, known)
    top = top_folder(tree, known)
    if data.label:
        read: _Read = read_file_names(top, data.label, known), [], "with no class in the name"
    else:
        read = _folders_or_tables(top, discover(tree, data.columns, known), data, known)
    listing, sheets, why = read
    used = {*_files(listing), *(str(path) for sheet in sheets for path in sheet.sources)}
    return replace(listing, notes=(*listing.notes, *leftover_notes(tree, used, why)))


def _folders_or_tables(
    top: Folder, tables: Discovered, data: Data, known: Collection[str]
) -> _Read:
    try:
        by_folder = read_class_folders(top, known, grouped=data.group not in ("auto", "none"))
    except DataError as error:
        if tables.unclear or any(known or s.split in (TRAIN, UNSPLIT) for s in tables.sheets):
            return _by_tables(tables, data, known)
        names = [path.name for path in tables.unfit if path.suffix != ".txt"]
        hint = f" If {names[0]} holds the labels, pass that file." if names else ""
        raise DataError(f"{error}{hint}") from None
    if not (tables.sheets or tables.unclear):
        return by_folder, [], _NO_CLASS_FOLDER
    labels = {
        file: item.label for file, item in zip(_files(by_folder), by_folder.items, strict=True)
    }
    classes = set(labels.values())
    chosen = data.columns != Columns()
    if chosen or (len(classes) < 2 and not known):
        return _by_tables(tables, data, known)
    rivals = [sheet for sheet in tables.sheets if _contradicts(sheet, labels)]
    if any(not sheet.guessed for sheet in rivals):
        listing, sheets, why = _by_tables(tables, data, known)
        if len(labels.keys() & _files(listing)) > len(labels) / 2:
            return listing, sheets, why
    for path in (*(sheet.path for sheet in rivals), *tables.unclear):
        sure = any(sheet.path == path and not sheet.guessed for sheet in rivals)
        if sure or _NAMED_FOR_LABELS.search(path.stem) or are_numbered(classes):
            raise DataError(
                f"The classes could be in {path} or in the names of the folders "
                f"({listed(sorted(classes), 3)}). Pass the table to use it, or use --set "
                f"'data.label={_folder_pattern(by_folder)}' for the folders."
            )
    return _with_listed_splits(by_folder, labels, tables.sheets, top)


def _by_tables(tables: Discovered, data: Data, known: Collection[str]) -> _Read:
    sheets = tables.agreed()
    listing = joined(sheets, data, known)
    note = f"The labels are from {listed(table_names(sheets))}."
    return replace(listing, notes=(note, *listing.notes)), sheets, "with no label in a table"


def _contradicts(sheet: Sheet, labels: dict[str, str]) -> bool:
    """Tell whether a table sorts the images otherwise than their folders do."""
    pairs = Counter((labels[row.file], row.label) for row in sheet.rows if row.file in labels)
    if sum(n for (folder, label), n in pairs.items() if _same(folder, label)) > pairs.total() / 2:
        return False
    # The table may have numbers or other names for the same classes.
    matched: dict[str, object] = {}
    for (folder, label), _ in pairs.most_common():
        if folder not in matched and label not in matched.values():
            matched[folder] = label
    return sum(pairs[pair] for pair in pairs if pair in matched.items()) < 0.95 * pairs.total()


def _same(folder: str, label: object) -> bool:
    return label in (folder, (folder,)) or str(label).casefold() == folder.casefold()


def _with_listed_splits(
    listing: Listing, labels: dict[str, str], sheets: list[Sheet], top: Folder
) -> _Read:
    """Add the held-out images that have no class folder, but a row in a table."""
    classes, used = set(labels.values()), []
    items, files, notes = list(listing.items), list(labels), list(listing.notes)
    for sheet in sheets:
        rows = [r for r in sheet.rows if r.split in (VALIDATION, TEST) and r.file not in labels]
        if not rows:
            continue
        extra = joined([replace(sheet, rows=rows)], Data(source=str(sheet.path)), classes)
        if not extra.multi_label and any(item.label in classes for item in extra.items):
            named = zip(extra.items, relative(_files(extra), top.path), strict=True)
            items += [replace(item, name=name) for item, name in named]
            files += _files(extra)
            notes.append(f"{sheet.path.name} labels {counted(len(extra.items), 'image')}.")
            used.append(sheet)
    return Listing(items, files, notes=tuple(notes)), used, _NO_CLASS_FOLDER


def _folder_pattern(listing: Listing) -> str:
    item = listing.items[0]
    return "^" + "[^/]+/" * item.name.split("/").index(item.label) + TOP_FOLDER_PATTERN[1:]


def _files(listing: Listing) -> list[str]:
    assert isinstance(listing.images, list)
    return listing.images


def _read_pixel_tables(tree: Folder, data: Data, known: Collection[str]) -> Listing:
    tables = [path for path in table_files(tree) if pixel_layout(path)]
    trained = [path for path in tables if split_in(path.stem) in (TRAIN, UNSPLIT)] or tables
    if len(trained) == 1:
        return read_table(trained[0], data, known)
    if trained:
        raise DataError(f"{tree.path} has several tables of pixels: {listed(trained)}. Pass one.")
    raise DataError(
        f"{tree.path} has no class folders with images, and no image at all. Unpack any archives "
        f"in it, or pass the one file that holds the data. {unread_files(tree)}".strip()
    )
