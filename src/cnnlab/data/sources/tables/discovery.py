"""Finds the tables in a folder that label its images."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from cnnlab.config.columns import Columns
from cnnlab.data.listing import SPLITS, TRAIN, UNSPLIT
from cnnlab.data.sources.layout import subfolders
from cnnlab.data.sources.tables.finding import Finder, exists
from cnnlab.data.sources.tables.parsing import NoLabelsError
from cnnlab.data.sources.tables.pixels import pixel_layout
from cnnlab.data.sources.tables.sheets import Sheet, read_sheet
from cnnlab.data.sources.tree import TABLE_SUFFIXES, Folder, relative
from cnnlab.data.sources.words import (
    UNLABELLED,
    is_generic,
    is_surely_split,
    settled,
    split_in,
    split_on_path,
)
from cnnlab.errors import DataError

_MOST_TABLES = 30  # More in one folder are annotations of single images.


@dataclass
class Discovered:
    sheets: list[Sheet] = field(default_factory=list)
    unclear: dict[Path, DataError] = field(default_factory=dict)
    """Tables that may well label the images, but cannot be read as they are."""
    unfit: dict[Path, DataError] = field(default_factory=dict)

    def agreed(self) -> list[Sheet]:
        """Return the sheets, if they are the one way to label the images."""
        trained = any(sheet.split in (TRAIN, UNSPLIT) for sheet in self.sheets)
        for path, error in self.unclear.items():
            if (
                not trained
                or split_in(path.stem)
                or path.name in {s.path.name for s in self.sheets}
            ):
                raise error
        if not self.sheets:
            raise next(iter(self.unfit.values()))
        seen: dict[str, Sheet] = {}
        for sheet in self.sheets:
            for row in sheet.rows:
                other = seen.setdefault(row.file, sheet)
                if other is not sheet and (
                    other.split == sheet.split or not (other.split and sheet.split)
                ):
                    raise DataError(
                        f"Both {other.path} and {sheet.path} label {row.name}. Pass the table "
                        "that you mean."
                    )
        return self.sheets


def discover(tree: Folder, columns: Columns, known: Collection[str]) -> Discovered:
    found, finder = Discovered(), Finder(tree.path, tree)
    for path in table_files(tree):
        split = split_in(path.stem) or split_on_path(path.relative_to(tree.path).parts[:-1])
        try:
            if split != UNLABELLED and not pixel_layout(path):
                sheet = read_sheet(path, split, finder, columns, known)
                require_real_labels(sheet)
                found.sheets.append(sheet)
        except NoLabelsError as error:
            found.unfit[path] = error
        except DataError as error:
            (found.unfit if path.suffix.lower() == ".txt" else found.unclear)[path] = error
    found.sheets = with_splits_settled(found.sheets)
    _split_by_folder(found.sheets, tree)
    return found


def table_files(folder: Folder) -> list[Path]:
    """Return the tables that lie anywhere but inside what may be a class."""
    files = [Path(file) for file in folder.others if file.lower().endswith(TABLE_SUFFIXES)]
    if len(files) > _MOST_TABLES:
        files = [file for file in files if file.suffix.lower() in (".csv", ".tsv", ".jsonl")]
    files = [file for file in files if "submission" not in file.name.lower()]
    files = files if len(files) <= _MOST_TABLES else []
    alone = len(subfolders(folder)) == 1
    for inner in folder.folders:
        if alone or not inner.count or split_in(inner.name) or is_generic(inner.name):
            files += table_files(inner)
    return files


def require_real_labels(sheet: Sheet) -> None:
    """Refuse lists of the classes themselves, and test tables that hold a placeholder."""
    labels = {row.label for row in sheet.rows}
    held_out = sheet.split not in (TRAIN, UNSPLIT)
    if not any(labels) or (held_out and len(labels) == 1 and len(sheet.rows) > 5):
        raise NoLabelsError(f"{sheet.path} has the same label, or none, in every row.")
    plain = all(isinstance(one, str) and not set(one) & set(";|[") for one in labels)
    if not held_out and plain and len(labels) == len(sheet.rows) > 2:
        raise NoLabelsError(f"{sheet.path} has another label in every row.")
    if (
        not held_out
        and sum(exists(row.file) for row in sheet.rows[:200]) < len(sheet.rows[:200]) / 20
    ):
        raise NoLabelsError(f"{sheet.path} names few images that exist.")


def with_splits_settled(sheets: list[Sheet]) -> list[Sheet]:
    """Give each table's split to the rows that have none of their own, training first."""
    present = [sheet.split for sheet in sheets]
    sheets = [replace(sheet, split=settled(sheet.split, present)) for sheet in sheets]
    for sheet in sheets:
        for row in sheet.rows:
            row.split = row.split or sheet.split
    return sorted(sheets, key=lambda sheet: sheet.split not in (TRAIN, UNSPLIT))


def _split_by_folder(sheets: list[Sheet], tree: Folder) -> None:
    """One table above `train/` and `test/` leaves the splits to those folders."""
    rows = [
        row for sheet in sheets for row in sheet.rows if not row.split and row.label is not None
    ]
    folders = [name.rpartition("/")[0] for name in relative([row.file for row in rows], tree.path)]
    splits = {
        folder: split_on_path(filter(is_surely_split, folder.split("/"))) for folder in set(folders)
    }
    splits = {folder: settled(split, splits.values()) for folder, split in splits.items()}
    if TRAIN in splits.values() and set(splits.values()) <= set(SPLITS):
        for row, folder in zip(rows, folders, strict=True):
            row.split = splits[folder]
