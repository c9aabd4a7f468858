"""Reads whatever `data.source` names."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from cnnlab.config.schema import Data
from cnnlab.config.text.messages import suggestion
from cnnlab.data.corrections import corrected
from cnnlab.data.listing import Listing
from cnnlab.data.sources import archives
from cnnlab.data.sources.arrays import read_npz
from cnnlab.data.sources.builtin import BUILTINS, read_builtin
from cnnlab.data.sources.folders import read_folders
from cnnlab.data.sources.tables.reading import read_table
from cnnlab.data.sources.tree import TABLE_SUFFIXES
from cnnlab.errors import ConfigError, DataError
from cnnlab.progress import Progress


def read_source(data: Data, progress: Progress, known: Collection[str] = ()) -> Listing:
    """`known` are a model's classes. They settle what a small or odd source leaves unclear."""
    with progress.task("Listing images"):
        if data.source in BUILTINS:
            _refuse_label_pattern(data)
            listing = read_builtin(data.source, data.path, progress)
        else:
            listing = _read_path(Path(data.source), data, known, progress)
    listing = replace(listing, multi_label=True) if data.task == "multi_label" else listing
    return corrected(listing, data.corrections) if data.corrections else listing


def _read_path(path: Path, data: Data, known: Collection[str], progress: Progress) -> Listing:
    suffix = path.suffix.lower()
    if not path.exists():
        raise DataError(
            f"{path} does not exist, and is no built-in set ({', '.join(BUILTINS)})."
            + suggestion(path.name, list(BUILTINS))
        )
    if path.is_dir():
        return read_folders(path, data, known)
    if suffix in archives.SUFFIXES:
        return read_folders(archives.unpacked(path, progress), data, known)
    _refuse_label_pattern(data)
    if suffix in TABLE_SUFFIXES:
        return read_table(path, data, known)
    if suffix == ".npz":
        return read_npz(path)
    raise DataError(
        f"{path} is not labelled data. Give a folder of images, a zip or tar of one, a CSV, TSV "
        "or JSON table of paths and labels, or an .npz."
    )


def _refuse_label_pattern(data: Data) -> None:
    if data.label:
        raise ConfigError(
            f"data.label reads the names of the files in a folder, which {data.source} is not. "
            "A table's column of labels is data.columns.label."
        )
