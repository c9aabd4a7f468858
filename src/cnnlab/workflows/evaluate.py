"""Gives a run's scores, on its own held-out images or on other data."""

from dataclasses import replace

import numpy as np

from cnnlab.analysis.metrics import Metrics
from cnnlab.data.dataset import Dataset, labels_by_name
from cnnlab.data.images.decoding import decode
from cnnlab.data.listing import TEST, TRAIN, VALIDATION, Listing
from cnnlab.data.sources.builtin import BUILTINS
from cnnlab.data.sources.reading import read_source
from cnnlab.errors import DataError
from cnnlab.inference.classifier import Classifier
from cnnlab.pipeline.experiment import data_config
from cnnlab.pipeline.models import classifier_of
from cnnlab.pipeline.recorded_data import recorded_dataset
from cnnlab.pipeline.scoring import Scored, score_held_out, score_rows
from cnnlab.progress import SILENT, Progress
from cnnlab.runs.folder import SPLITS, Run, recorded_splits


def evaluate(run: Run, data: str | None = None, progress: Progress = SILENT) -> Metrics:
    if data is not None:
        return score_source(run, data, progress).metrics
    if run.is_finished:
        # The test set is scored once, by the file that ships.
        return run.metrics
    dataset = recorded_dataset(run, progress)
    return score_held_out(classifier_of(run, progress), dataset, progress).metrics


def score_source(run: Run, source: str, progress: Progress) -> Scored:
    """Score the source's test images, or else its validation images, or else all of it."""
    data, own = data_config(source).data, run.config.data
    if data.source == own.source:
        data = own
    split, listing = _held_out(read_source(data, progress))
    classifier = classifier_of(run, progress)
    builtin = BUILTINS.get(data.source)
    adapted = builtin is not None and builtin.adapt == classifier.spec.adapt
    dataset = _as_dataset(listing, split, classifier, adapted, progress)
    for row, reason in dataset.unreadable.items():
        progress.note(f"Skipped {listing.items[row].name}: {reason}.")
    recorded = recorded_splits(run.folder / SPLITS)
    readable = dataset.rows[split]
    seen = np.array(
        [recorded.get(key) == TRAIN for key in dataset.digests[readable].tolist()], bool
    )
    if seen.all():
        raise DataError(f"Every image of {source} is unreadable or was trained on: none to score.")
    dataset = replace(dataset, rows={split: readable[~seen]})
    return score_rows(
        classifier, dataset, split, len(dataset.unreadable), int(seen.sum()), progress
    )


def _held_out(listing: Listing) -> tuple[str, Listing]:
    for split in (TEST, VALIDATION):
        if rows := [row for row, item in enumerate(listing.items) if item.split == split]:
            return split, listing.subset(rows)
    return "all", listing


def _as_dataset(
    listing: Listing, split: str, classifier: Classifier, adapted: bool, progress: Progress
) -> Dataset:
    labels = labels_by_name(listing.items, classifier.classes)
    decoded = decode(listing, classifier.spec, progress, adapted)
    return Dataset(
        spec=classifier.spec,
        classes=classifier.classes,
        items=listing.items,
        pixels=decoded.pixels,
        labels=labels,
        digests=decoded.digests,
        rows={split: np.setdiff1d(np.arange(len(labels)), list(decoded.unreadable))},
        unreadable=decoded.unreadable,
    )
