"""Loads a run's own data again, and refuses it if it has changed."""

from cnnlab.data.dataset import Dataset, load_dataset
from cnnlab.data.images.loading import ImageSpec
from cnnlab.data.sources.reading import read_source
from cnnlab.data.text import listed
from cnnlab.errors import DataError
from cnnlab.progress import Progress
from cnnlab.runs.folder import SPLIT_COLUMNS, SPLITS, Run, read_rows, recorded_splits
from cnnlab.runs.writing import split_rows


def recorded_dataset(run: Run, progress: Progress) -> Dataset:
    config, spec = run.config, ImageSpec(**run.record.image)
    # The run's own copy, so that it does not depend on the run that it took its splits from.
    earlier = recorded_splits(run.folder / SPLITS) if config.data.splits else {}
    dataset = load_dataset(read_source(config.data, progress), config, spec, earlier, progress)
    if dataset.fingerprint() != run.record.fingerprint:
        raise DataError(
            f"The data has changed since {run.folder} began: {_changes(run, dataset)}. "
            "Put it back as it was, or train a new run."
        )
    return dataset


def _changes(run: Run, dataset: Dataset) -> str:
    before = {row["image"]: row for row in read_rows(run.folder / SPLITS, SPLIT_COLUMNS)}
    now = {row[0]: dict(zip(SPLIT_COLUMNS, row, strict=True)) for row in split_rows(dataset)}
    both = [name for name in now if name in before]
    found = {
        "added": [name for name in now if name not in before],
        "removed": [name for name in before if name not in now],
        "altered": [name for name in both if now[name]["digest"] != before[name]["digest"]],
        "relabelled": [name for name in both if now[name]["label"] != before[name]["label"]],
    }
    parts = [f"{len(names):,} {how} ({listed(names, 3)})" for how, names in found.items() if names]
    return "; ".join(parts) or "the same images are split or ordered differently"
