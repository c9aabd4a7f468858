"""Decides whether a command may write where it is told to, before the work is done."""

import os
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path

from cnnlab.errors import ConfigError
from cnnlab.runs import folder as files

_SWEEP_DATABASE = "sweep.db"
_OWN_NAMES = {
    *(files.CONFIG, files.RECORD, files.HISTORY, files.SPLITS, files.ONNX, files.KERAS),
    *(
        files.METRICS,
        files.PREDICTIONS,
        files.REPORT,
        files.MISTAKES,
        files.THUMBNAILS,
        files.SIBLINGS,
        files.PROBABILITIES,
    ),
    *("curves.png", "confusion.png", "predictions.png", "samples.png"),
    *("checkpoint", "tensorboard", ".lock"),
    *(_SWEEP_DATABASE, f"{_SWEEP_DATABASE}-journal", files.BEST_CONFIG, "trials"),
}


def require_writable(
    *outputs: Path | None,
    force: bool,
    inputs: Iterable[str | Path],
    may_be_folder: bool = False,
) -> None:
    """`force` allows an output to exist, unless it is an input or belongs to a run or a sweep.

    A folder among `inputs` protects all that it holds. They are gone through only if something
    would be replaced, so a generator may take its time.
    """
    paths = [path for path in outputs if path is not None]
    for first, second in combinations(paths, 2):
        # Regardless of case, as on macOS and Windows.
        if os.path.realpath(first).casefold() == os.path.realpath(second).casefold():
            raise ConfigError(f"{first} and {second} are one file. Give each output its own name.")
    for path in paths:
        _require_own_place(path, may_be_folder)
    if existing := [path for path in paths if os.path.lexists(path)]:
        if not force:
            raise ConfigError(
                f"{existing[0]} exists. Choose another name, or add --force to replace it."
            )
        _refuse_inputs(existing, inputs)


def _require_own_place(path: Path, may_be_folder: bool) -> None:
    if owner := _owner(path):
        raise ConfigError(
            f"{path} belongs to {owner}, whose own files not even --force writes. "
            "Choose another name."
        )
    if not path.parent.is_dir():
        raise ConfigError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if path.exists() and not (path.is_file() or (may_be_folder and path.is_dir())):
        kind = "a folder" if path.is_dir() else "a device or a pipe"
        raise ConfigError(f"{path} is {kind}, which is never replaced. Name a file.")


def _owner(path: Path) -> Path | None:
    """Return the run or sweep in which `path` has a reserved name, whether or not it exists."""
    for place in _places(path):
        # Windows drops the dots and spaces that end a name.
        if place.name.casefold().rstrip(". ") in _OWN_NAMES and _is_run_or_sweep(place.parent):
            return place.parent
    return None


def _is_run_or_sweep(folder: Path) -> bool:
    signs = [files.RECORD], [_SWEEP_DATABASE], [files.CONFIG, files.SPLITS]
    return any(all((folder / name).is_file() for name in names) for names in signs)


def _refuse_inputs(outputs: list[Path], inputs: Iterable[str | Path]) -> None:
    # By identity on disk, which no link and no spelling changes.
    guarded = {_identity(place): output for output in outputs for place in _places(output)}
    folders = {_identity(output): output for output in outputs if output.is_dir()}
    for source in inputs:
        touched = [guarded.get(identity)] if (identity := _identity(source)) else []
        if folders:
            touched += [folders.get(_identity(place)) for place in _places(Path(source))]
        if output := next(filter(None, touched), None):
            raise ConfigError(
                f"Replacing {output} would change the input {source}, which not even --force "
                "does. Choose another name."
            )


def _places(path: Path) -> list[Path]:
    """Return the entry that `path` names, what that links to, and every folder above either."""
    entry, target = Path(os.path.realpath(path.parent), path.name), Path(os.path.realpath(path))
    return [entry, target, *entry.parents, *target.parents]


def _identity(path: str | Path) -> object:
    try:
        status = Path(path).stat()
    except OSError, ValueError:
        return None
    # Some network drives on Windows number no files.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path).casefold()
