"""Creates run folders, and writes their files."""

import errno
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from cnnlab.config.loading import dump_config
from cnnlab.config.schema import Config
from cnnlab.data.dataset import Dataset
from cnnlab.data.text import write_rows
from cnnlab.errors import ConfigError, RunError
from cnnlab.runs import folder as files
from cnnlab.runs.atomic import atomic, rename_folder, staging_folder, write_text
from cnnlab.runs.checkpoint import Arrays, Checkpoint, save_checkpoint, save_pretrained
from cnnlab.runs.folder import Run
from cnnlab.runs.history import COLUMNS, History
from cnnlab.runs.record import Record


def require_free(out: Path | None) -> None:
    if out is not None and out.exists() and (out.is_file() or any(out.iterdir())):
        raise ConfigError(f"{out} exists, and a run never overwrites. Give --out a new folder.")


def create_run(
    out: Path | None,
    config: Config,
    record: Record,
    dataset: Dataset,
    pretrained: Arrays,
    state: Checkpoint,
) -> Run:
    """The folder appears in one step, with all that is needed to resume it."""
    parent = out.absolute().parent if out else files.RUNS
    try:
        parent.mkdir(parents=True, exist_ok=True)
        with staging_folder(parent) as staging:
            write_config(staging, config)
            write_csv(staging / files.SPLITS, files.SPLIT_COLUMNS, split_rows(dataset))
            save_pretrained(staging, pretrained)
            if state.history or state.held_out:
                save_checkpoint(staging, state)
            write_record(Run(staging, record))
            return Run(_publish(staging, out, config.name), record)
    except OSError as error:
        raise RunError(
            f"Cannot make a run folder in {parent}: {error.strerror}. Free some space, or choose "
            "another place with --out."
        ) from None


def _publish(staging: Path, out: Path | None, name: str) -> Path:
    numbered = (files.RUNS / (name if n == 1 else f"{name}-{n}") for n in count(1))
    if out is not None and out.is_dir():
        if out.samefile(Path.cwd()):
            raise ConfigError("--out cannot be the working folder. Name a new folder.")
        with suppress(OSError):
            out.rmdir()  # Only an empty folder goes.
    for folder in [out] if out else numbered:
        try:
            if not folder.exists():
                return rename_folder(staging, folder)
        except OSError as error:  # Another process may have taken the name just now.
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
                raise
    raise ConfigError(f"{out} exists, and a run never overwrites. Give --out a new folder.")


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Hold the run for this process. The system frees the lock of a process that is killed."""
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise RunError(f"Another process is training {folder}. Wait for it, or stop it.") from None
    with lock:
        yield


def split_rows(dataset: Dataset) -> Iterator[tuple[str, ...]]:
    numbers: dict[int, int] = {}
    digests, groups, folds = (a.tolist() for a in (dataset.digests, dataset.groups, dataset.folds))
    for split, rows in dataset.rows.items():
        for row in rows.tolist():
            item, group = dataset.items[row], numbers.setdefault(groups[row], len(numbers) + 1)
            # The letter keeps a spreadsheet from reading the digest as a number.
            digest, fold = f"h{digests[row]:016x}", str(folds[row] or "")
            yield item.name, item.label, split, digest, str(group), fold


def write_config(folder: Path, config: Config) -> None:
    write_text(folder / files.CONFIG, dump_config(config.model_copy(update={"sweep": None})))


def write_record(run: Run) -> None:
    write_json(run.folder / files.RECORD, asdict(run.record))


def write_json(path: Path, values: object) -> None:
    write_text(path, json.dumps(values, indent=1) + "\n")


def write_array(path: Path, array: NDArray[Any]) -> None:
    with atomic(path) as partial:
        np.save(partial, array)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with atomic(path) as partial:
        write_rows(partial, header, rows)


def write_history(folder: Path, history: History) -> bool:
    """Return False if a spreadsheet holds the file. The checkpoint has the history too."""
    columns = [*COLUMNS, *(key for key in history[0] if key not in COLUMNS)]
    rows = ([float(f"{row[c]:.6g}") if c in row else None for c in columns[1:]] for row in history)
    try:
        write_csv(folder / files.HISTORY, columns, ([n, *row] for n, row in enumerate(rows, 1)))
    except PermissionError:
        return False
    return True
