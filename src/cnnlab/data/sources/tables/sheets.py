"""One table's rows, each with its file, its label as written, and its split."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from cnnlab.config.columns import Columns
from cnnlab.data.listing import SPLITS, UNSPLIT
from cnnlab.data.sources.tables.cells import Label, class_list, is_blank
from cnnlab.data.sources.tables.finding import Finder, exists
from cnnlab.data.sources.tables.parsing import NoLabelsError, Table, parse_table
from cnnlab.data.sources.tables.roles import Roles, roles_of, yes_values
from cnnlab.data.sources.words import is_surely_split, settled, split_in
from cnnlab.data.text import listed
from cnnlab.errors import DataError


@dataclass(slots=True)
class Row:
    name: str
    file: str
    label: Label
    split: str
    group: str
    subjects: dict[str, str]
    line: int


@dataclass(frozen=True)
class Sheet:
    path: Path
    split: str
    """The split that the table's name or folder gives."""
    rows: list[Row]
    guessed: bool
    """No header or setting says which column has the labels."""
    class_list: Path | None
    """A file beside a list of numbered labels, with their names."""
    notes: list[str]

    @property
    def sources(self) -> list[Path]:
        return [self.path, self.class_list] if self.class_list else [self.path]


def read_sheet(
    path: Path, split: str, finder: Finder, columns: Columns, known: Collection[str]
) -> Sheet:
    def names_image(cell: str) -> bool:
        return finder.names_image(path.parent, cell)

    table = parse_table(path, columns, names_image)
    roles = roles_of(table, columns, known, names_image)
    rows = _rows(table, roles)
    notes = []
    by_split = defaultdict(list)
    for row in rows:
        by_split[row.split].append(row)
    for own, part in by_split.items():
        names, labels = [row.name for row in part], list[object](row.label for row in part)
        files, found_notes = finder.find(path, names, labels, own or split)
        notes += found_notes
        for row, file in zip(part, files, strict=True):
            row.file = file
    if not any(exists(row.file) for row in rows):
        first = f" The first would be {rows[0].file}." if rows else ""
        raise NoLabelsError(f"{path} names no image that exists; paths are relative to it.{first}")
    if roles.guessed and not roles.flags:
        notes.append(f"The labels are the column '{table.header[roles.labels[0]]}' of {path.name}.")
    names_file = class_list(path) if table.headerless else None
    return Sheet(path, split, rows, roles.guessed, names_file, notes)


def _rows(table: Table, roles: Roles) -> list[Row]:
    empty = [""] * len(table.lines)
    names, splits, groups = (
        empty if at is None else table.columns[at] for at in (roles.path, roles.split, roles.group)
    )
    labels = _flagged(table, roles) if roles.flags else _written(table.columns[roles.labels[0]])
    meanings = {cell: settled(split_in(cell), map(split_in, {*splits})) for cell in {*splits}}
    rows = []
    for at, line in enumerate(table.lines):
        if not names[at]:
            raise DataError(
                f"{table.path}, line {line} has no path. Fill it in, or delete the row."
            )
        split = meanings[splits[at]]
        if roles.split is not None and labels[at] is not None:
            _require_split(splits[at], split, f"{table.path}, line {line}")
        subjects = {table.header[column]: table.columns[column][at] for column in roles.subjects}
        name = names[at].replace("\\", "/")
        split = split if split in SPLITS else UNSPLIT
        rows.append(Row(name, "", labels[at], split, groups[at], subjects, line))
    return rows


def _require_split(cell: str, split: str, where: str) -> None:
    if not cell:
        raise DataError(f"{where} has no split. Fill it in, or delete the row.")
    if split not in SPLITS or not is_surely_split(cell):
        raise DataError(f"{where}: split '{cell}' should be train, validation or test.")


def _written(cells: list[str]) -> list[Label]:
    return [None if is_blank(cell) else cell for cell in cells]


def _flagged(table: Table, roles: Roles) -> list[Label]:
    names = [table.header[at] for at in roles.labels]
    if len(set(names)) < len(names):
        twice = sorted({name for name in names if names.count(name) > 1})
        raise DataError(f"{table.path} has several columns named {listed(twice)}. Rename them.")
    columns = [table.columns[at] for at in roles.labels]
    yes = {value for column in columns for value in yes_values(column) or ()}
    writes_no = any(set(column) - yes - {""} for column in columns)

    def label(cells: tuple[str, ...]) -> Label:
        found = tuple(name for name, cell in zip(names, cells, strict=True) if cell in yes)
        # Roboflow has a column for the images that nobody has labelled.
        return None if found == ("Unlabeled",) or (writes_no and not any(cells)) else found

    return list(map(label, zip(*columns, strict=True)))
