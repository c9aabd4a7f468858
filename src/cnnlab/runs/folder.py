"""Finds and reads run folders. Nothing in one is ever executed."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

from cnnlab.data.text import listed, unguarded
from cnnlab.errors import RunError
from cnnlab.runs import migrations
from cnnlab.runs.record import FINISHED, FORMAT, Record

if TYPE_CHECKING:
    from cnnlab.config.resolved import Resolved
    from cnnlab.config.schema import Config

RUNS = Path("runs")
CONFIG, RECORD, HISTORY, SPLITS = "config.yaml", "run.json", "history.csv", "splits.csv"
ONNX, KERAS, METRICS, PREDICTIONS = "model.onnx", "model.keras", "metrics.json", "predictions.csv"
REPORT, MISTAKES, SIBLINGS = "report.html", "mistakes.png", "siblings.png"
PROBABILITIES, THUMBNAILS = "probabilities.npy", "thumbnails.png"
TRAINING_PLACES, SCORED_PLACES = "checkpoint/training_places.npy", "checkpoint/scored_places.npy"
EXAMPLES, BEST_CONFIG = "checkpoint/examples.zip", "best.yaml"
SPLIT_COLUMNS = ("image", "label", "split", "digest", "group", "fold")
PREDICTION_COLUMNS = ("image", "truth", "label", "confidence")


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Record

    @property
    def is_finished(self) -> bool:
        return self.record.status == FINISHED

    @property
    def config(self) -> Resolved:
        # Imported here, because `predict` needs no config and must start quickly.
        from cnnlab.config.resolved import Resolved

        return stored_config(Resolved, self.folder / CONFIG)

    @property
    def metrics(self) -> dict[str, Any]:
        with reading(self.folder / METRICS) as path:
            metrics: dict[str, Any] = json.loads(path.read_bytes())
            if list(metrics["per_class"]) != self.record.classes:
                raise ValueError("its classes are not the run's")
            migrations.migrate_metrics(metrics)
            return metrics

    @property
    def predictions(self) -> list[dict[str, str]]:
        return read_rows(self.folder / PREDICTIONS, PREDICTION_COLUMNS)

    def require_finished(self) -> None:
        if not self.is_finished:
            raise RunError(f"{self.folder} is unfinished. Finish it with `cnnlab resume` first.")

    def content(self, name: str) -> bytes:
        with reading(self.folder / name) as path:
            return path.read_bytes()


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except (
        OSError,
        ValueError,
        TypeError,
        LookupError,
        RecursionError,
        csv.Error,
        BadZipFile,
    ) as error:
        reason = getattr(error, "strerror", None) or error
        raise RunError(
            f"{path} is missing or damaged ({reason}). Restore it from a copy, or train again "
            f"from the run's {CONFIG}."
        ) from None


def is_stored_config(path: Path) -> bool:
    """Whether a run or a sweep wrote this config, beside the splits that go with it."""
    return path.name in (CONFIG, BEST_CONFIG) and path.with_name(SPLITS).is_file()


def stored_config[Kind: Config](
    kind: type[Kind], path: Path, overrides: Sequence[str] = ()
) -> Kind:
    from cnnlab.config.loading import load_as

    return load_as(kind, path, overrides, migrations.migrate_config)


def read_rows(path: Path, needed: Sequence[str], split: str | None = None) -> list[dict[str, str]]:
    """With `split`, return only its rows."""
    with reading(path):
        text = path.read_bytes().decode("utf-8-sig")
        lines: Iterator[list[str]] = filter(None, csv.reader(io.StringIO(text, newline="")))
        header = next(lines, [])
        if missing := set(needed) - set(header):
            raise ValueError(f"it has no column '{min(missing)}'")
        if split is not None:
            lines = (line for line in lines if line[header.index("split")] == split)
        return [dict(zip(header, map(unguarded, line), strict=True)) for line in lines]


def read_splits(path: Path, split: str | None = None) -> list[dict[str, str]]:
    rows = read_rows(path, SPLIT_COLUMNS[:4], split)
    migrations.migrate_splits(rows)
    return rows


def recorded_splits(path: Path) -> dict[int | str, str]:
    """Return each image's split, under its digest and under its name."""
    with reading(path):
        rows = read_splits(path)
        return {k: row["split"] for row in rows for k in (int(row["digest"][1:], 16), row["image"])}


def open_run(folder: Path) -> Run:
    if not (folder / RECORD).exists():
        if (folder / CONFIG).exists() and (folder / SPLITS).exists():
            raise RunError(f"{folder} has lost its {RECORD}. Restore it, or train again.")
        raise RunError(f"{folder} is not a run folder. {_runs_there_are()}")
    with reading(folder / RECORD) as path:
        values = json.loads(path.read_bytes())
        if values["format"] > FORMAT:
            raise RunError(
                f"{folder} was written by a newer cnnlab (format {values['format']}; this one "
                f"reads up to {FORMAT}). Upgrade cnnlab to open it."
            )
        migrations.migrate_record(values)
        return Run(folder, Record(**values))


def find_run(name: str | Path) -> Run:
    """A run is named by its path, or by its name under ./runs."""
    folder = Path(name)
    by_name = not (folder / RECORD).exists() and (RUNS / folder / RECORD).exists()
    return open_run(RUNS / folder if by_name else folder)


def runs_under(parent: Path) -> list[Run]:
    """Return the runs that can be opened, oldest first."""
    runs = []
    # Of a sweep's trials, only the winner has scores.
    winners = [path.with_name(RECORD) for path in parent.glob(f"[!.]*/trials/*/{METRICS}")]
    for record in (*parent.glob(f"[!.]*/{RECORD}"), *winners):
        with suppress(RunError):
            runs.append(open_run(record.parent))
    return sorted(runs, key=lambda run: str(run.record.finished or run.record.started))


def latest_run() -> Run:
    finished = [run for run in runs_under(RUNS) if run.is_finished]
    if not finished:
        raise RunError(f"No run under ./{RUNS} has finished. {_runs_there_are()}")
    return ([run for run in finished if not run.record.limited] or finished)[-1]


def figure_path(name: str) -> Path:
    """Return a free name for a figure that belongs to no run."""
    (RUNS / "figures").mkdir(parents=True, exist_ok=True)
    return free_path(RUNS / "figures" / f"{name}.png")


def free_path(path: Path) -> Path:
    """Return the path, with a number added if it is taken."""
    paths = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
    return next(one for one in paths if not one.exists())


def _runs_there_are() -> str:
    if runs := runs_under(RUNS):
        return f"The runs here: {listed((run.folder for run in reversed(runs)), 20)}."
    return "Train one with: cnnlab train quickstart"
