"""Reads whatever `data.source` names."""

from pathlib import Path

from cnnlab.config.messages import suggestion
from cnnlab.config.schema import Data
from cnnlab.data.listing import Listing
from cnnlab.data.sources import archives
from cnnlab.data.sources.arrays import read_npz
from cnnlab.data.sources.builtin import BUILTINS, read_builtin
from cnnlab.data.sources.folders import read_folders
from cnnlab.data.sources.tables import read_table
from cnnlab.errors import DataError
from cnnlab.progress import Progress


def read_source(data: Data, progress: Progress) -> Listing:
    with progress.task("Listing images"):
        if data.source in BUILTINS:
            return read_builtin(data.source, data.path, progress)
        return _read_path(Path(data.source), data, progress)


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
