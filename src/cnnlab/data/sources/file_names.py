"""Labels that `data.label` takes from the names of the files."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from cnnlab.data.listing import TRAIN, UNSPLIT, Item, Listing
from cnnlab.data.sources.layout import (
    Splits,
    holds_splits,
    images_in,
    split_folders,
    split_notes,
    subfolders,
    with_splits,
)
from cnnlab.data.sources.tree import Folder, relative
from cnnlab.data.text import listed, natural_key
from cnnlab.errors import DataError

# These read cat.12.jpg and great_dane_12.jpg; cat_af31.jpg; and 12_cat.jpg.
_USUAL_PATTERNS = (r"^(\D+?)[\W_]*\d+\W*\.\w+$", r"^([^\W_]+)[-_. ].+\.", r"[-_. ]([^\W_]+)\.\w+$")
_CAMERA_WORDS = frozenset({"img", "image", "dsc", "dscn", "pxl", "photo", "frame", "screenshot"})


def read_file_names(top: Folder, pattern: str, known: Collection[str]) -> Listing:
    """A pattern with a slash is searched in the path below `top`, and any other in the name."""
    regex, whole_path = re.compile(pattern), "/" in re.sub(r"\[.*?\]", "", pattern)
    items: list[Item] = []
    paths: list[str] = []
    classes, splits = set(known), _splits(top, regex, whole_path)
    for split, folder in splits:
        files = images_in(folder)
        names = relative(files, top.path)
        labels = [_label(regex, name if whole_path else name.rpartition("/")[2]) for name in names]
        if split in (TRAIN, UNSPLIT):
            classes.update(filter(None, labels))
        elif classes and classes.isdisjoint(labels):  # It matched the numbers of unlabelled files.
            continue
        items += [Item(n, (label,), split) for n, label in zip(names, labels, strict=True) if label]
        paths += [file for file, label in zip(files, labels, strict=True) if label]
    if not items:
        files = images_in(splits[0][1] if splits else top)
        raise DataError(
            f"data.label '{pattern}' matches no image in {top.path}, which has "
            f"{listed(relative(files, top.path), 3) or 'none'}. {pattern_hint(files)}".strip()
        )
    return Listing(items, paths, notes=tuple(split_notes(splits)))


def pattern_hint(files: list[str]) -> str:
    """Return the advice to set `data.label`, if a usual pattern finds classes in the names."""
    names = [Path(file).name for file in files]
    for pattern in _USUAL_PATTERNS:
        regex = re.compile(pattern)
        found = Counter(_label(regex, name) for name in names)
        unmatched = found.pop("", 0)
        plausible = 2 <= len(found) <= len(names) / 3 and unmatched <= len(names) / 10
        if plausible and not _CAMERA_WORDS.intersection(map(str.lower, found)):
            return (
                f"If the file names hold the classes ({listed(sorted(found, key=natural_key))}), "
                f"use --set 'data.label={pattern}'."
            )
    return ""


def _label(regex: re.Pattern[str], name: str) -> str:
    match = regex.search(name)
    return (match[1 if regex.groups else 0] or "").strip() if match else ""


def _splits(top: Folder, regex: re.Pattern[str], whole_path: bool) -> Splits:
    if whole_path and any(_label(regex, f"{f.name}/") == f.name for f in subfolders(top)):
        return [(UNSPLIT, top)]
    return with_splits(subfolders(top)) if holds_splits(top) else split_folders(top)
