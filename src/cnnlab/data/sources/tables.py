"""A CSV or TSV of image paths and labels."""

import csv
import io
import os
import re
from collections import defaultdict
from functools import cached_property
from itertools import islice
from pathlib import Path

from cnnlab.config.columns import Columns
from cnnlab.data.listing import SPLIT_WORDS, UNSPLIT, Item, Listing
from cnnlab.data.sources.folders import image_files
from cnnlab.data.text import canonical, listed, unguarded
from cnnlab.errors import DataError

# For each column, the headers that name it: the sure ones, then those taken if none is there.
_HEADERS = {
    "path": (
        "path filepath file filename image imagepath imagefile imagename img imgpath fname",
        "id imageid imgid name",
    ),
    "label": ("label labels class classname category truth", "target classid species y"),
    "split": ("split", "set subset partition"),
    "group": ("group groupid",),
}
_TITLE_ROWS = 20


def read_table(path: Path, columns: Columns) -> Listing:
    try:
        rows, places = _rows_and_places(path.read_text(encoding="utf-8-sig"), path, columns)
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except csv.Error as error:
        raise DataError(f"{path} is not a readable table: {error}.") from None
    finder = _Finder(path.parent)
    items, files = [], []
    for line, cells in rows:
        row = {role: cells[place] if place < len(cells) else "" for role, place in places.items()}
        items.append(_item(row, f"{path}, line {line}"))
        files.append(finder.find(items[-1].name))
    if not any(Path(file).is_file() for file in files if "\0" not in file):
        first = f" The first would be {files[0]}." if files else ""
        raise DataError(f"{path} names no image that exists; paths are relative to it.{first}")
    _refuse_near_labels({item.label for item in items}, path)
    return Listing(items, files)


def _rows_and_places(
    text: str, path: Path, columns: Columns
) -> tuple[list[tuple[int, list[str]]], dict[str, int]]:
    """Find the header below any title rows; it also tells the separator."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for header in islice(reader, _TITLE_ROWS):
            if places := _places(header, columns, path):
                rows = [(reader.line_num, [_clean(cell) for cell in row]) for row in reader]
                return [(line, row) for line, row in rows if _is_data(row, header, line)], places
    raise DataError(
        f"{path} needs a header row with a path and a label column, and starts "
        f"{text.strip().partition(chr(10))[0]!r:.80}. Name them 'path' and 'label', or set "
        "data.columns.path and data.columns.label."
    )


def _is_data(row: list[str], header: list[str], line: int) -> bool:
    if any(row[len(header) :]):
        raise DataError(f"Line {line} has more cells than the header. Quote text with separators.")
    return any(row) and row != [_clean(cell) for cell in header]


def _places(header: list[str], columns: Columns, path: Path) -> dict[str, int]:
    words = [_word(cell) for cell in header]
    chosen = {role: _word("".join(name)) for role, name in columns.model_dump().items() if name}
    found: dict[str, list[int]] = {}
    for role, tiers in _HEADERS.items():
        free = [set(tier.split()) - set(chosen.values()) for tier in tiers]
        wanted = [{chosen[role]}] if role in chosen else free
        matches = ([at for at, word in enumerate(words) if word in tier] for tier in wanted)
        found[role] = next((match for match in matches if match), [])
    if not (found["path"] and found["label"]):
        return {}
    for role, places in found.items():
        if len(places) > 1:
            names = " or ".join(repr(header[place].strip()) for place in places)
            raise DataError(f"{path}: the {role} column could be {names}. Set data.columns.{role}.")
        if role in chosen and not places:
            raise DataError(f"{path} has no such column as data.columns.{role}: {listed(header)}.")
    return {role: places[0] for role, places in found.items() if places}


def _word(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())


def _clean(cell: str) -> str:
    return canonical(unguarded(cell.strip()))


def _item(row: dict[str, str], where: str) -> Item:
    for role in ("path", "label", "split"):
        if row.get(role) == "":
            raise DataError(f"{where} has no {role}. Fill it in, or delete the row.")
    split = SPLIT_WORDS.get(row["split"].lower()) if "split" in row else UNSPLIT
    if split is None:
        raise DataError(f"{where}: split '{row['split']}' should be train, validation or test.")
    return Item(row["path"].replace("\\", "/"), (row["label"],), split, row.get("group", ""))


def _refuse_near_labels(labels: set[str], path: Path) -> None:
    spellings: dict[str, str] = {}
    for label in sorted(labels):
        first = spellings.setdefault(re.sub(r"^([0-9]+)[.,]0+$", r"\1", label.casefold()), label)
        if first != label:
            raise DataError(
                f"{path} has the labels '{first}' and '{label}'. Spell them alike if they are "
                "one class, or rename one if they are two."
            )


class _Finder:
    """Finds files that a table names without their extension or their folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find(self, name: str) -> str:
        written = str(self.folder / name)
        if os.path.isfile(written):  # noqa: PTH113  Unlike Path's, it accepts any text.
            return written
        matches = self._by_ending.get(name.removeprefix("./").casefold(), [written])
        if len(matches) > 1:
            raise DataError(f"'{name}' could be {listed(matches)}. Write the full path.")
        return matches[0]

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for file in image_files(self.folder):
            parts = Path(canonical(file).casefold()).parts[len(self.folder.parts) :]
            endings = ["/".join(parts[start:]) for start in range(len(parts))]
            for ending in {*endings, *(ending.rpartition(".")[0] for ending in endings)}:
                index[ending].append(file)
        return index
