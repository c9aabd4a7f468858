"""Users' text: how names are compared, ordered and written to CSV."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

# A spreadsheet runs a cell that starts with one of these, and shows it as text after a quote.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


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
    rows = (map(_guarded, row) for row in rows)
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows(chain([header], rows))


def unguarded(cell: str) -> str:
    """Undo what `write_rows` does to a cell that looks like a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
