"""From the cells of a column of labels to the names of classes."""

import ast
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from cnnlab.data.sources.tables.parsing import clean, readable
from cnnlab.errors import DataError

Label = str | tuple[str, ...] | None
"""A cell as written, the names of the 0/1 columns that are set, or None for an empty cell."""
_BLANK = frozenset({"", "nan", "NaN", "#N/A", "N/A", "null", "NULL", "<NA>"})
_CLASS_LISTS = ("labels", "classes", "class_names", "label_names", "label_list", "categories")


def is_blank(cell: str) -> bool:
    return cell in _BLANK


def names_in_cells(
    cells: Collection[str], task: str, known: Collection[str], table: Path
) -> dict[str, tuple[str, ...]]:
    """Return the names in each distinct cell. The whole column decides what separates them."""
    lists = {
        cell: some for cell in cells if cell not in known and (some := _listed(cell)) is not None
    }
    plain = [cell for cell in cells if cell not in lists]
    separator = "" if lists else _separator(plain, task, known, table)
    names = lists | {cell: _split(cell, separator) if separator else (cell,) for cell in plain}
    lengths = set(map(len, names.values()))
    if len(lengths) == 1 and min(lengths) > 2 and set().union(*names.values()) <= {"0", "1"}:
        # These are vectors with a place for each class.
        return {c: tuple(str(at) for at, on in enumerate(names[c]) if on == "1") for c in cells}
    return names


def refuse_near_labels(labels: set[str], table: Path) -> None:
    spellings: dict[str, str] = {}
    for label in sorted(labels):
        plain = " ".join(re.sub(r"^([0-9]+)[.,]0+$", r"\1", label.casefold()).split())
        first = spellings.setdefault(plain, label)
        if first != label:
            raise DataError(
                f"{table} has the labels '{first}' and '{label}'. Spell them alike if they are "
                "one class, or rename one if they are two."
            )


def class_list(table: Path) -> Path | None:
    files = (table.with_name(stem + end) for stem in _CLASS_LISTS for end in (".txt", ".names"))
    return next((file for file in files if file != table and file.is_file()), None)


def names_of_numbers(numbers: set[str], path: Path) -> dict[str, str]:
    """Return nothing unless the list has one name for each number."""
    with readable(path):
        lines = list(filter(None, map(clean, path.read_text(encoding="utf-8-sig").splitlines())))
    pairs = [re.fullmatch(r"([0-9]+)[\s,:;]+(.+)", line) for line in lines]
    names = {pair[1]: pair[2] for pair in pairs if pair}
    if len(names) < len(lines):
        first = 0 if "0" in numbers else 1 if str(len(lines)) in numbers else None
        names = {} if first is None else {str(at): one for at, one in enumerate(lines, first)}
    return names if numbers <= names.keys() and len({*names.values()}) == len(names) else {}


def _listed(cell: str) -> tuple[str, ...] | None:
    """Read a list as Python or JSON writes it, or Label Studio's {"choices": [...]}."""
    if cell[0] not in "[{(":
        return None
    try:
        value = ast.literal_eval(cell)
    except ValueError, SyntaxError, TypeError, MemoryError, RecursionError:
        return None
    value = value.get("choices") if isinstance(value, dict) else value
    if isinstance(value, list | tuple | set) and all(
        isinstance(v, str | float | int) for v in value
    ):
        return tuple(filter(None, (clean(str(name)) for name in value)))
    return None


def _split(cell: str, separator: str) -> tuple[str, ...]:
    return tuple(filter(None, (part.strip() for part in cell.split(separator))))


def _separator(cells: list[str], task: str, known: Collection[str], table: Path) -> str:
    if all(cell in known for cell in cells):
        return ""
    for separator in ";|, ":
        parts = [_split(cell, separator) for cell in cells]
        several = [one for one in parts if len(one) > 1]
        if not several:
            continue
        if known and all(name in known for one in parts for name in one):
            return separator
        combined = _are_combined(parts, several, separator)
        if combined or (task == "multi_label" and (separator != " " or combined is None)):
            return separator
        if combined is None and task == "auto":
            raise DataError(
                f"{table}: '{separator.join(several[0])}' could be one class or several labels. "
                "Use --set data.task=single_label or --set data.task=multi_label."
            )
    return ""


def _are_combined(
    parts: list[tuple[str, ...]], several: list[tuple[str, ...]], separator: str
) -> bool | None:
    """Tell labels, which occur alone and in many mixtures, from words. None is for a doubt."""
    alone = {one[0] for one in parts if len(one) == 1}
    times = Counter(name for one in parts for name in set(one))
    if separator in ";|":
        return max(times.values()) > 1
    of_alone = sum(alone.issuperset(one) for one in several)
    lengths = set(map(len, parts))
    reordered = len(set(map(frozenset, several))) < len(set(several))
    numbers = separator == " " and all(map(str.isdecimal, times))
    many_mixtures = len(lengths) > 1 and len(parts) >= 2 * len(times)
    if of_alone > len(several) / 2:
        # Only one mixture may well be a class, as orange juice is beside orange and juice.
        return True if of_alone > 1 or separator == "," or numbers else None
    if many_mixtures or numbers or (reordered and any(map(alone.intersection, several))):
        return True
    mixed_often = sum(times[name] > 2 for name in alone) > 1 and len(parts) > len(times)
    return None if mixed_often or of_alone > len(several) / 4 else False
