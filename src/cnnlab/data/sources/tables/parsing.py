"""From a table's text to columns of cells."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from cnnlab.config.columns import Columns
from cnnlab.data.sources.tables.headers import places
from cnnlab.data.sources.tree import has_image_suffix
from cnnlab.data.text import canonical, unguarded
from cnnlab.errors import DataError

SEPARATORS = ",;\t|"
TITLE_ROWS = 20
_Rows = list[tuple[int, list[str]]]
"""The cells of each row, with the number of its line."""


class NoLabelsError(DataError):
    """A file that is no table of labelled images, which matters only if the user named it."""


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    """Without a header row, the columns are named 1, 2 and so on."""
    columns: list[list[str]]
    lines: list[int]
    headerless: bool = False


@contextmanager
def readable(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except (csv.Error, json.JSONDecodeError, RecursionError) as error:
        raise NoLabelsError(f"{path} is not a readable table: {error}.") from None


def parse_table(path: Path, columns: Columns, names_image: Callable[[str], bool]) -> Table:
    with readable(path):
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
            return _from_json(text, path)
        separator, start, headerless = _shape(text, path, columns, names_image)
        rows = list(islice(_rows(text, separator), start, None))
    if headerless:
        rows = _with_even_width(rows, separator)
        header = [str(at + 1) for at in range(len(rows[0][1]))]
    else:
        header = rows[0][1]
        rows = [(line, cells) for line, cells in rows if cells != header]
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise DataError(
                f"{path}, line {line} has more cells than the header. Quote text with separators."
            )
    cells_down = zip_longest(header, *(cells for _, cells in rows), fillvalue="")
    filled = [list(column[1:]) for column in islice(cells_down, len(header))]
    return Table(path, header, filled, [line for line, _ in rows], headerless)


def clean(cell: str) -> str:
    return canonical(unguarded(cell.strip()))


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that are not empty."""
    if separator == " ":
        numbered = enumerate(map(_split_at_spaces, io.StringIO(text)), 1)
    else:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        numbered = ((reader.line_num, row) for row in reader)  # type: ignore[assignment]
    cleaned = cache(clean)  # Most cells of a wide table are the same few.
    rows = ((line, list(map(cleaned, row))) for line, row in numbered)
    return ((line, row) for line, row in rows if any(row))


def _split_at_spaces(line: str) -> list[str]:
    """Both the name of a file and that of a class may hold spaces."""
    for match in re.finditer(r'\.\w+(?="?\s+\S)', line):
        if has_image_suffix(match[0]):
            name, rest = line[: match.end()].strip('" '), line[match.end() :].strip('" \t\n')
            return [name, *(rest.split() if re.fullmatch(r"[-\d.\s]+", rest) else [rest])]
    return line.split()


def _shape(
    text: str, path: Path, columns: Columns, names_image: Callable[[str], bool]
) -> tuple[str, int, bool]:
    """Return the separator, the first row below any titles, and whether that row is data."""
    heads = {s: [row for _, row in islice(_rows(text, s), TITLE_ROWS)] for s in (*SEPARATORS, " ")}
    for separator in SEPARATORS:
        for at, row in enumerate(heads[separator]):
            named = places(row, columns, "path") and places(row, columns, "label")
            if named and not any(map(has_image_suffix, row)):
                return separator, at, False
    # With unusual headers or none, the first row that names an image shows where the data starts.
    for is_name in (has_image_suffix, names_image):
        for separator, head in heads.items():
            rows = (at for at, row in enumerate(head) if len(row) > 1 and any(map(is_name, row)))
            if (first := next(rows, None)) is not None:
                above = [at for at in range(first) if _may_head(head[at], head[first], separator)]
                named_above = [at for at in above if places(head[at], columns, "path")]
                start = (named_above or above or [first])[-1]
                return separator, start, not above
    raise NoLabelsError(
        f"{path} needs a column of image paths and one of labels, but starts "
        f"{text.strip().partition(chr(10))[0]!r:.80} and names no image beside it. Name the "
        "columns 'path' and 'label', or set data.columns.path and data.columns.label."
    )


def _may_head(row: list[str], data: list[str], separator: str) -> bool:
    if separator == " " and len(row) != len(data):
        return False
    return sum(map(bool, row)) >= max(2, sum(map(bool, data)) - 1) and not any(
        map(has_image_suffix, row)
    )


def _with_even_width(rows: _Rows, separator: str) -> _Rows:
    """Rows of a path and any number of words become a path and one cell."""
    if len({len(cells) for _, cells in rows}) == 1:
        return rows
    return [(line, [cells[0], separator.join(filter(None, cells[1:]))]) for line, cells in rows]


def _from_json(text: str, path: Path) -> Table:
    if text.lstrip().startswith("[") or path.suffix.lower() == ".json":
        whole = json.loads(text)
        numbered: list[tuple[int, Any]] = list(
            enumerate(whole if isinstance(whole, list) else [None], 1)
        )
    else:
        lines = enumerate(text.split("\n"), 1)
        numbered = [(at, _json_line(line, at, path)) for at, line in lines if line.strip()]
    if not numbered or not all(isinstance(record, dict) for _, record in numbered):
        raise NoLabelsError(
            f'{path} should hold a record for each image, such as {{"file_name": "1.jpg", '
            '"label": "cat"}: one on each line, or all in a list.'
        )
    records = [_flattened(record) for _, record in numbered]
    keys = list({key: None for record in records for key in record})
    filled = [[_as_cell(record.get(key)) for record in records] for key in keys]
    return Table(path, list(map(clean, keys)), filled, [at for at, _ in numbered])


def _json_line(line: str, number: int, path: Path) -> object:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise DataError(f"{path}, line {number} is not JSON: {error.msg}.") from None


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    """Label Studio's full export nests the image and the choices of each annotation."""
    try:
        results = [result for one in record["annotations"] for result in one["result"]]
        choices = [name for result in results for name in result["value"].get("choices", ())]
        return {**record["data"], "choice": {"choices": choices} if choices else None}
    except KeyError, TypeError, AttributeError:
        return record


def _as_cell(value: object) -> str:
    if value is None:
        return ""
    return clean(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
