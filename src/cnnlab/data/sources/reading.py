"""Reads whatever `data.source` names."""

import re
from dataclasses import replace
from pathlib import Path

from cnnlab.config.messages import suggestion
from cnnlab.config.schema import Data
from cnnlab.data.listing import Item, Listing
from cnnlab.data.sources import archives
from cnnlab.data.sources.arrays import read_npz
from cnnlab.data.sources.builtin import BUILTINS, read_builtin
from cnnlab.data.sources.folders import read_folders
from cnnlab.data.sources.tables import read_table
from cnnlab.errors import ConfigError, DataError
from cnnlab.progress import Progress


def read_source(data: Data, progress: Progress) -> Listing:
    with progress.task("Listing images"):
        if data.source in BUILTINS:
            listing = read_builtin(data.source, data.path, progress)
        else:
            listing = _read_path(Path(data.source), data, progress)
    if data.group is None:
        return listing
    items = [replace(item, group=_group(item, data.group)) for item in listing.items]
    if not any(item.group for item in items):
        raise ConfigError(f"data.group '{data.group}' matches no image, such as {items[0].name}.")
    return replace(listing, items=items)


def _read_path(path: Path, data: Data, progress: Progress) -> Listing:
    suffix = path.suffix.lower()
    if not path.exists():
        raise DataError(
            f"{path} does not exist, and is no built-in set ({', '.join(BUILTINS)})."
            + suggestion(path.name, list(BUILTINS))
        )
    if path.is_dir():
        return read_folders(path)
    if suffix in (".csv", ".tsv", ".txt"):
        return read_table(path, data.columns)
    if suffix == ".npz":
        return read_npz(path)
    if suffix in archives.SUFFIXES:
        return read_folders(archives.unpacked(path, progress))
    raise DataError(
        f"{path} is not labelled data. Give class folders, a zip or tar of them, a CSV or TSV "
        "of paths and labels, or an .npz."
    )


def _group(item: Item, rule: str) -> str:
    parts = item.name.split("/")
    if rule == "subfolder":
        below = parts.index(item.label) + 1 if item.label in parts[:-1] else max(len(parts) - 2, 0)
        return f"{item.label}/{parts[below]}" if below < len(parts) - 1 else ""
    match = re.search(rule, parts[-1])
    return (match[1 if match.re.groups else 0] or "") if match else ""
