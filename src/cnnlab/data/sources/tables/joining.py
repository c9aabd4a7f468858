"""Makes one listing of the rows of one or more tables."""

import os
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from cnnlab.config.schema import Data
from cnnlab.data.listing import Item, Listing
from cnnlab.data.sources.tables.cells import names_in_cells, names_of_numbers, refuse_near_labels
from cnnlab.data.sources.tables.sheets import Row, Sheet
from cnnlab.data.sources.tables.subjects import subject_groups
from cnnlab.data.sources.tree import relative
from cnnlab.data.text import counted, listed, natural_key
from cnnlab.errors import DataError

_SLIPS = 0.02
"""The share of images with contrary rows that is likelier a mistake than a second label."""


@dataclass(slots=True)
class _Image:
    rows: list[Row]
    labels: set[str]
    most_in_a_row: int = 0


def joined(sheets: list[Sheet], data: Data, known: Collection[str]) -> Listing:
    table, notes = sheets[0].path, [note for sheet in sheets for note in sheet.notes]
    rows = [row for sheet in sheets for row in sheet.rows]
    cells = dict.fromkeys(row.label for row in rows if isinstance(row.label, str))
    names = names_in_cells(cells, data.task, known, table)
    if sheets[0].class_list:
        numbers = {name for some in names.values() for name in some}
        if meaning := names_of_numbers(numbers, sheets[0].class_list):
            names = {cell: tuple(meaning[one] for one in some) for cell, some in names.items()}
            notes.append(f"The names of the classes are from {sheets[0].class_list.name}.")
    images = _images(rows, names)
    refuse_near_labels({label for image in images for label in image.labels}, table)
    why = _why_multi_label(images, data.task, table)
    multi_label = bool(why) or data.task == "multi_label"
    if why:
        notes.append(f"The table is multi-label: {why}.")
    # An empty cell among lists of names is an empty list, but a labelling tool's is work to do.
    blank_is_none = multi_label and bool(cells) and not any(c.startswith("{") for c in cells)
    kept: list[_Image] = []
    unlabelled: list[_Image] = []
    for image in images:
        said_none = blank_is_none or any(row.label is not None for row in image.rows)
        (kept if image.labels or (multi_label and said_none) else unlabelled).append(image)
    if not any(image.labels for image in kept):
        raise DataError(
            f"{table} has no label in any row. Fill them in, or set data.columns.label."
        )
    notes += _count_notes(kept, unlabelled)
    firsts = [image.rows[0] for image in kept]
    labels = [
        tuple(sorted(image.labels, key=natural_key)) if len(image.labels) > 1 else (*image.labels,)
        for image in kept
    ]
    groups = [row.group for row in firsts]
    if data.group != "none" and not any(groups):
        groups, note = subject_groups([row.subjects for row in firsts], labels)
        notes += [note] if note else []
    columns = zip(_item_names(firsts, sheets), labels, firsts, groups, strict=True)
    items = [Item(name, some, row.split, group) for name, some, row, group in columns]
    files = [row.file for row in firsts]
    return Listing(items, files, notes=tuple(dict.fromkeys(notes)), multi_label=multi_label)


def table_names(sheets: list[Sheet]) -> list[str]:
    return relative([str(sheet.path) for sheet in sheets], _common_folder(sheets))


def _images(rows: list[Row], names: dict[str, tuple[str, ...]]) -> list[_Image]:
    images: dict[tuple[str, str], _Image] = defaultdict(lambda: _Image([], set()))
    for row in rows:
        image = images[row.file, row.split]
        labels = set(names[row.label] if isinstance(row.label, str) else row.label or ())
        image.rows.append(row)
        image.labels |= labels
        image.most_in_a_row = max(image.most_in_a_row, len(labels))
    return list(images.values())


def _why_multi_label(images: list[_Image], task: str, table: Path) -> str:
    """Return nothing for single-label rows."""
    several = [image for image in images if len(image.labels) > 1]
    if not several:
        none = [i for i in images if not i.labels and any(r.label is not None for r in i.rows)]
        if none and task != "single_label":
            return f"no label is set for {counted(len(none), 'image')}, as in {_example(none[0])}"
        return ""
    in_one_row = [image for image in several if image.most_in_a_row > 1]
    example = (in_one_row or several)[0]
    if not in_one_row:
        how = "rows with different labels"
    else:
        how = (
            "a 1 in several columns"
            if isinstance(example.rows[0].label, tuple)
            else "several names in a cell"
        )
    verb = "has" if len(several) == 1 else "have"
    why = f"{counted(len(several), 'image')} {verb} {how}, as in {_example(example)}"
    if task == "single_label":
        raise DataError(
            f"data.task is single_label, but in {table} {why}. Give each image one label, or set "
            "data.task to multi_label."
        )
    if task == "auto" and not in_one_row and len(several) < _SLIPS * len(images):
        raise DataError(
            f"In {table}, only {why}. Delete the wrong rows, or use --set data.task=multi_label if "
            "an image can have several labels."
        )
    return why


def _example(image: _Image) -> str:
    lines = f"line{'s' * (len(image.rows) > 1)} {listed((row.line for row in image.rows), 3)}"
    labels = f": {listed(sorted(image.labels))}" if image.labels else ""
    return f"{image.rows[0].name} ({lines}{labels})"


def _count_notes(kept: list[_Image], unlabelled: list[_Image]) -> list[str]:
    notes = []
    if unlabelled:
        rows = [row.name for image in unlabelled for row in image.rows]
        notes.append(f"Left out {counted(len(rows), 'row')} with no label: {listed(rows, 3)}.")
    if bare := sum(not image.labels for image in kept):
        notes.append(f"Kept {counted(bare, 'image')} with no label, to show none of the classes.")
    if again := sum(len(image.rows) - len({row.label for row in image.rows}) for image in kept):
        notes.append(f"Passed over {counted(again, 'repeated row')}.")
    return notes


def _item_names(rows: list[Row], sheets: list[Sheet]) -> list[str]:
    """Keep the names as written, unless they would not tell the images apart."""
    names = [row.name for row in rows]
    if len(sheets) == 1 and len(set(names)) == len(names):
        return names
    return relative([row.file for row in rows], _common_folder(sheets))


def _common_folder(sheets: list[Sheet]) -> Path:
    return Path(os.path.commonpath([sheet.path.parent for sheet in sheets]))
