"""`data.corrections`: right labels, laid over a source whose files stay as they are."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from cnnlab.config.columns import Columns
from cnnlab.config.text.messages import suggestion
from cnnlab.data.listing import Item, Listing
from cnnlab.data.sources.tables.parsing import parse_table
from cnnlab.data.text import counted, listed
from cnnlab.errors import DataError

Corrections = dict[str, str | None]
"""Each image's label as text, or None to drop it."""
_YES, _NO = ("yes", "y", "true", "1", "x", "drop"), ("no", "n", "false", "0", "")
_FEWEST_FOR_A_NEW_CLASS = 3


def read_corrections(path: Path) -> Corrections:
    if not path.is_file():
        raise DataError(f"data.corrections names {path}, which is no file.")
    table = parse_table(path, Columns(path="image", label=("label",)), lambda _: False)
    columns = {name.lower(): cells for name, cells in zip(table.header, table.columns, strict=True)}
    if not {"image", "label"} <= columns.keys():
        raise DataError(f"{path} needs the columns image and label, but has {listed(columns)}.")
    drops, found = columns.get("drop", [""] * len(table.lines)), Corrections()
    rows = zip(table.lines, columns["image"], columns["label"], drops, strict=True)
    for line, image, label, drop in rows:
        if drop.lower() not in _YES + _NO:
            raise DataError(f"{path}, line {line}: drop should be yes or empty, not '{drop}'.")
        answer = None if drop.lower() in _YES else label
        if found.setdefault(image.replace("\\", "/"), answer) != answer:
            raise DataError(f"{path}, line {line}: {image} was given another label before.")
    return found


def corrected(listing: Listing, path: Path) -> Listing:
    given, items, kept, dropped = read_corrections(path), list(listing.items), [], []
    for row, item in enumerate(listing.items):
        text = given.get(item.name.replace("\\", "/"), item.label)
        if text is None:
            dropped.append(item)
            continue
        kept.append(row)
        parts = text.split(";") if listing.multi_label else [text]
        labels = tuple(dict.fromkeys(filter(None, map(str.strip, parts))))
        if text != item.label and set(labels) != set(item.labels):
            if not labels and not listing.multi_label:
                raise DataError(f"{path} has no label for {item.name}. Give one, or drop it.")
            items[row] = replace(item, labels=labels, corrected=True)
    _require_known_classes(listing, items, path)
    changed = counted(sum(item.corrected for item in items), "label")
    notes = [f"{path.name} changes {changed} and drops {counted(len(dropped), 'image')}."]
    if strangers := sorted(given.keys() - {item.name.replace("\\", "/") for item in items}):
        if len(strangers) == len(given):
            raise DataError(
                f"{path} names no image of the data. It has {strangers[0]}, where the data has "
                f"names such as {items[0].name}."
            )
        notes.append(f"It also names images that the data lacks: {listed(strangers, 3)}.")
    result = replace(listing, items=items, notes=(*listing.notes, *notes), dropped=tuple(dropped))
    return result.subset(kept) if dropped else result


def _require_known_classes(listing: Listing, items: list[Item], path: Path) -> None:
    known = sorted({*listing.classes, *(name for item in listing.items for name in item.labels)})
    named = Counter(name for item in items if item.corrected for name in item.labels)
    for name in sorted(named.keys() - set(known)):
        if named[name] < _FEWEST_FOR_A_NEW_CLASS:
            raise DataError(
                f"{path} has the label '{name}', which the data does not.{suggestion(name, known)} "
                f"A new class needs at least {_FEWEST_FOR_A_NEW_CLASS} images."
            )
