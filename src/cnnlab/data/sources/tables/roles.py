"""Decides what each column of a table means."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from cnnlab.config.columns import Columns
from cnnlab.data.sources.tables.headers import chosen, is_subject, places, word
from cnnlab.data.sources.tables.parsing import NoLabelsError, Table
from cnnlab.data.sources.tree import has_image_suffix
from cnnlab.data.sources.words import is_surely_split
from cnnlab.data.text import listed
from cnnlab.errors import DataError

_YES = re.compile(r"1([.,]0+)?|true|yes|x", re.I)
_NO = re.compile(r"(0([.,]0+)?|false|no)?", re.I)
_SAMPLE = 50


class UnclearLabelsError(DataError):
    """A table that names images, and has several columns that could be their labels."""


@dataclass(frozen=True)
class Roles:
    path: int
    labels: list[int]
    """One column of names, or a 0/1 column for each class."""
    flags: bool
    guessed: bool
    """No header or setting says that these are the labels."""
    split: int | None
    group: int | None
    subjects: list[int]


def roles_of(
    table: Table, columns: Columns, known: Collection[str], names_image: Callable[[str], bool]
) -> Roles:
    path = _path_column(table, columns, names_image)
    split, group = (_single(table, columns, role) for role in ("split", "group"))
    free = [at for at in range(len(table.header)) if at not in (path, split, group)]
    named = [at for at in places(table.header, columns, "label") if at in free]
    if split is None:
        split = next((at for at in free if at not in named and _holds_splits(table, at)), None)
    subjects = [at for at in free if at not in named and is_subject(table.header[at])]
    free = [at for at in free if at != split and (at not in subjects or len(free) == 1)]
    if columns.label:
        labels, flags, guessed = _chosen_labels(table, columns, named), len(named) > 1, False
    else:
        labels, flags, guessed = _usual_labels(table, named, free, known)
    return Roles(path, labels, flags, guessed, split, group, [*{*subjects} - {*labels}])


def yes_values(column: list[str]) -> set[str] | None:
    """Return the cells that say yes, or None if this is no 0/1 column."""
    values = set(column)
    yes = set(filter(_YES.fullmatch, values))
    return yes if values - yes == {"-1"} or all(map(_NO.fullmatch, values - yes)) else None


def _single(table: Table, columns: Columns, role: str) -> int | None:
    found = places(table.header, columns, role)
    if len(found) > 1:
        raise _could_be(table, found, role)
    if chosen(columns, role) and not found:
        raise _no_such_column(table, role, chosen(columns, role)[0])
    return found[0] if found else None


def _could_be(table: Table, found: list[int], role: str) -> DataError:
    names = " or ".join(repr(table.header[at]) for at in found[:8])
    return UnclearLabelsError(
        f"{table.path}: the {role} column could be {names}. Set data.columns.{role}."
    )


def _no_such_column(table: Table, role: str, name: str) -> DataError:
    return NoLabelsError(
        f"{table.path} has no such column as '{name}', which data.columns.{role} names. "
        f"It has {listed(table.header, 20)}."
    )


def _path_column(table: Table, columns: Columns, names_image: Callable[[str], bool]) -> int:
    named = places(table.header, columns, "path")
    if columns.path:
        found = _single(table, columns, "path")
        assert found is not None
        return found
    step = len(table.lines) // _SAMPLE + 1
    samples = [set(column[::step]) - {""} for column in table.columns]
    with_suffix = [at for at, cells in enumerate(samples) if any(map(has_image_suffix, cells))]
    # A column of row numbers may be named id, beside one of file names under any header.
    if len(named) == 1 and not with_suffix and any(map(names_image, samples[named[0]])):
        return named[0]
    if len(sure := [at for at in named if at in with_suffix]) == 1:
        return sure[0]
    candidates = sure or with_suffix or range(len(samples))
    hits = {at: sum(map(names_image, samples[at])) for at in candidates}
    best = [at for at, count in hits.items() if count and count == max(hits.values())]
    best = [at for at in best if at in named] or best
    if len(best) > 1:
        raise _could_be(table, best, "path")
    if best and (with_suffix or hits[best[0]] > len(table.lines[::step]) / 2 or not named):
        return best[0]
    if named or with_suffix:
        return (with_suffix or named)[0]
    raise NoLabelsError(
        f"{table.path} has no column that names images, among {listed(table.header, 20)}. "
        "Set data.columns.path."
    )


def _holds_splits(table: Table, at: int) -> bool:
    values = set(table.columns[at])
    return 1 < len(values) < 6 and all(map(is_surely_split, values))


def _chosen_labels(table: Table, columns: Columns, named: list[int]) -> list[int]:
    names, present = chosen(columns, "label"), {word(table.header[at]) for at in named}
    for name in names:
        if word(name) not in present:
            raise _no_such_column(table, "label", name)
    if len(names) == 1 and len(named) > 1:
        raise DataError(f"{table.path} has several columns named '{names[0]}'. Rename the others.")
    for at in named if len(named) > 1 else ():
        if yes_values(table.columns[at]) is None:
            raise DataError(
                f"{table.path}: a list in data.columns.label names columns of 0 and 1, but "
                f"'{table.header[at]}' holds {listed(sorted(set(table.columns[at])))}."
            )
    return named


def _usual_labels(
    table: Table, named: list[int], free: list[int], known: Collection[str]
) -> tuple[list[int], bool, bool]:
    """Return the columns, whether they are 0/1 columns, and whether they are a guess."""
    header = table.header
    flags = [at for at in free if header[at] and yes_values(table.columns[at]) is not None]
    if table.headerless:
        worded = [at for at in free if not all(map(_is_number, set(table.columns[at])))]
        if len(worded or free) == 1:
            return worded or free, False, False
    # Among 0/1 columns for the classes x, y and z, y is not the column of labels.
    if named and not (
        len(flags) > 2 and flags == free and word(header[named[0]]) in ("y", "target")
    ):
        if len(named) > 1:
            raise _could_be(table, named, "label")
        return named, False, False
    if len(of_model := [at for at in flags if header[at] in known]) == len(known) > 1:
        return of_model, True, False
    others = [at for at in free if at not in flags and header[at] and _repeats(table.columns[at])]
    varied = [at for at in flags if len(set(table.columns[at])) > 1]
    if len(flags) > 1 and not others and varied:
        return [at for at in flags if any(table.columns[at])], True, len(flags) == 2
    if len(varied + others) == 1:
        return varied + others, False, True
    raise _no_label_column(table, flags if len(flags) > 1 else [], varied + others)


def _no_label_column(table: Table, flags: list[int], candidates: list[int]) -> DataError:
    header = table.header
    if not candidates:
        return NoLabelsError(
            f"{table.path} has no column of labels, among {listed(header, 20)}. Name one 'label', "
            "or set data.columns.label."
        )
    choices = []
    if flags:
        names = ",".join(_quoted(header[at]) for at in flags)
        choices.append(f"--set 'data.columns.label=[{names}]' for the columns of 0 and 1")
    if singles := [header[at] for at in candidates if at not in flags]:
        others = f" (or {listed(singles[1:], 8)})" if singles[1:] else ""
        choices.append(f"--set 'data.columns.label={singles[0]}'{others} for one column of classes")
    counted_from = " Its columns are counted from 1." if table.headerless else ""
    return UnclearLabelsError(
        f"{table.path} has several columns that could be the labels.{counted_from} "
        f"Use {', or '.join(choices)}."
    )


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"\w[\w .-]*", name) else f'"{name}"'


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-\d.]*", cell))


def _repeats(column: list[str]) -> bool:
    """Tell whether a column could hold classes, as ids, measurements and constants cannot."""
    filled = list(filter(None, column))
    return 1 < len(set(filled)) <= len(filled) * 0.7
