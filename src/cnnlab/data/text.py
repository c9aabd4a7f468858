"""Users' text: how names are compared, ordered and written to CSV."""

import codecs
import csv
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

# A spreadsheet runs a cell that starts with one of these, and shows it as text after a quote.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_CHUNK_BYTES = 2**16


def canonical(name: str) -> str:
    """macOS stores accents decomposed, and other systems composed."""
    return unicodedata.normalize("NFC", name.encode("utf-8", "backslashreplace").decode())


def natural_key(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]{1,30})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def listed(names: Iterable[object], most: int = 5) -> str:
    shown = [str(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write UTF-8, with a byte order mark unless all of it is ASCII.

    Excel garbles accents without the mark, and other readers take it for part of the first header.
    """
    rows = (map(_guarded, row) for row in rows)
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows(chain([header], rows))
    if not _is_ascii(path):
        _prepend(codecs.BOM_UTF8, path)


def unguarded(cell: str) -> str:
    """Undo what `write_rows` does to a cell that looks like a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _is_ascii(path: Path) -> bool:
    with path.open("rb") as file:
        return all(chunk.isascii() for chunk in iter(lambda: file.read(_CHUNK_BYTES), b""))


def _prepend(start: bytes, path: Path) -> None:
    """In place and a chunk at a time, as the rows may not fit in memory."""
    with path.open("rb+") as file:
        carried = start
        while chunk := file.read(_CHUNK_BYTES):
            shifted = carried + chunk
            file.seek(-len(chunk), os.SEEK_CUR)
            file.write(shifted[: len(chunk)])
            carried = shifted[len(chunk) :]
        file.write(carried)
