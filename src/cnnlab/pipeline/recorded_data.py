"""The data and the splits that runs have recorded."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cnnlab.config.names import builtin_name
from cnnlab.config.schema import Config, Data
from cnnlab.data.dataset import Dataset, capped, decode_source, unsplit
from cnnlab.data.images.loading import ImageSpec
from cnnlab.data.listing import SPLITS as SPLIT_NAMES
from cnnlab.data.sources.reading import read_source
from cnnlab.data.splitting.assignment import EarlierSplits
from cnnlab.data.text import counted, listed
from cnnlab.errors import DataError
from cnnlab.progress import Progress
from cnnlab.runs import folder as files
from cnnlab.runs.folder import RUNS, SPLITS, Run, read_splits, recorded_splits, runs_under
from cnnlab.runs.writing import split_rows


def split_rule(data: Data) -> dict[str, Any]:
    """Runs with the same rule share their splits."""
    always = {"source", "split_seed", "validation", "test", "limit", "group"}
    if_set = data.model_dump(mode="json", include={"columns", "label"}, exclude_defaults=True)
    folds = {"folds": data.folds} if data.folds else {}
    return data.model_dump(mode="json", include=always) | if_set | folds


def earlier_splits(data: Data, config_path: Path | None, out: Path | None) -> EarlierSplits | None:
    """Return the splits that a new run should keep: its config's own, or the latest alike."""
    if data.folds:
        return None
    rule = split_rule(data)
    if config_path and files.is_stored_config(config_path):
        stored, folder = files.stored_config(Config, config_path).data, config_path.parent
        if (split_rule(stored), stored.splits) == (rule, data.splits):
            return EarlierSplits(folder, recorded_splits(folder / SPLITS), binding=True)
    if data.splits:
        return EarlierSplits(data.splits.parent, recorded_splits(data.splits))
    if data.limit or builtin_name(data.source):
        return None
    parents = {RUNS.resolve(), (out.parent if out else RUNS).resolve()}
    runs = [
        run for parent in parents for run in runs_under(parent) if run.record.split_rule == rule
    ]
    if not runs:
        return None
    latest = max(runs, key=lambda run: run.record.started).folder
    return EarlierSplits(latest, recorded_splits(latest / SPLITS))


def recorded_dataset(run: Run, progress: Progress) -> Dataset:
    """Load a run's own images again, and refuse them if they have changed."""
    data, record = run.config.data, run.record
    before = {row["image"]: row for row in read_splits(run.folder / SPLITS)}
    listing = read_source(data, progress, record.classes)
    if record.unused is None:
        listing = capped(listing, data)
    else:
        known = {*before, *record.unused}
        rows = [row for row, item in enumerate(listing.items) if item.name in known]
        if (added := len(listing.items) - len(rows)) and not data.limit:
            progress.note(f"Passing over {counted(added, 'image')} added since the run began.")
        listing = listing.subset(rows) if added else listing
    recorded = [
        before.get(item.name, {"split": "", "group": f"alone {row}", "fold": ""})
        for row, item in enumerate(listing.items)
    ]
    splits, groups = (np.array([row[key] for row in recorded]) for key in ("split", "group"))
    decoded = decode_source(listing, data, ImageSpec(**record.image), progress)
    dataset = replace(
        unsplit(listing, tuple(record.classes), decoded, np.unique(groups, return_inverse=True)[1]),
        folds=np.array([int(row["fold"] or 0) for row in recorded]),
        rows={split: np.flatnonzero(splits == split) for split in SPLIT_NAMES},
    )
    if dataset.fingerprint() != record.fingerprint:
        raise DataError(
            f"The data has changed since {run.folder} began: {_changes(before, dataset)}. "
            "Put it back as it was, or train a new run."
        )
    return dataset


def _changes(before: dict[str, dict[str, str]], dataset: Dataset) -> str:
    now = {name: (label, digest) for name, label, _, digest, *_ in split_rows(dataset)}
    found = {
        "removed": [name for name in before if name not in now],
        "altered": [name for name in now if now[name][1] != before[name]["digest"]],
        "relabelled": [name for name in now if now[name][0] != before[name]["label"]],
    }
    parts = [f"{len(names):,} {how} ({listed(names, 3)})" for how, names in found.items() if names]
    return "; ".join(parts) or "the same images are ordered differently"
