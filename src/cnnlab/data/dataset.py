"""A source made ready for training: decoded, checked and split."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from cnnlab.config.schema import Config, Data
from cnnlab.data.images.decoding import Digests, decode
from cnnlab.data.images.loading import ImageSpec, Pixels
from cnnlab.data.images.ranges import pixel_range
from cnnlab.data.listing import SPLITS, TEST, TRAIN, UNSPLIT, VALIDATION, Item, Listing
from cnnlab.data.sources.builtin import BUILTINS
from cnnlab.data.splitting.assignment import LEFT_OUT, assign_splits
from cnnlab.data.splitting.sampling import Rows, stratified_cap
from cnnlab.data.text import counted, listed, natural_key
from cnnlab.errors import DataError
from cnnlab.progress import Progress

_UNREADABLE_SHARE, _UNREADABLE_FEW = 0.05, 3


@dataclass(frozen=True)
class Dataset:
    """Arrays with a row for each listed image, and the rows that each split uses."""

    spec: ImageSpec
    classes: tuple[str, ...]
    items: Sequence[Item]
    pixels: Pixels
    labels: Rows
    digests: Digests
    rows: Mapping[str, Rows]
    unreadable: Mapping[int, str]
    notes: tuple[str, ...] = ()

    @property
    def scored_split(self) -> str:
        return TEST if len(self.rows[TEST]) else VALIDATION

    def class_counts(self, split: str) -> Rows:
        return np.bincount(self.labels[self.rows[split]], minlength=len(self.classes))

    def fingerprint(self) -> str:
        digest = hashlib.sha256("\0".join(self.classes).encode())
        for rows in self.rows.values():
            digest.update(self.digests[rows].tobytes() + self.labels[rows].astype("<i8").tobytes())
            digest.update(b"/")
        return digest.hexdigest()[:32]


def load_dataset(
    listing: Listing,
    config: Config,
    spec: ImageSpec,
    earlier: Mapping[int | str, str],
    progress: Progress,
) -> Dataset:
    data, builtin = config.data, BUILTINS.get(config.data.source)
    classes = classes_of(listing)
    if data.limit:
        listing = _capped(listing, data, config.seed)
    spec = replace(spec, range=spec.range or pixel_range(listing, progress))
    decoded = decode(listing, spec, progress, bool(builtin and builtin.adapt == spec.adapt))
    items, notes = listing.items, [*listing.notes]
    notes += _judge_unreadable(items, decoded.unreadable)
    labels = labels_by_name(items, classes)
    usable = np.setdiff1d(np.arange(len(items)), list(decoded.unreadable))
    splits = np.array(
        assign_splits(
            [items[row] for row in usable.tolist()],
            labels[usable],
            decoded.digests[usable],
            data,
            config.seed,
            earlier,
            drop_leaks=builtin is None,
        )
    )
    if leaks := [items[row].name for row in usable[splits == LEFT_OUT]]:
        notes.append(
            f"Left out {counted(len(leaks), 'image')} with a copy or a group member in a "
            f"held-out split: {listed(leaks, 3)}."
        )
    rows = {split: _cap(usable[splits == split], labels, config) for split in SPLITS}
    dataset = Dataset(
        spec,
        classes,
        items,
        decoded.pixels,
        labels,
        decoded.digests,
        rows,
        decoded.unreadable,
        tuple(notes),
    )
    _require_trainable(dataset)
    return dataset


def classes_of(listing: Listing) -> tuple[str, ...]:
    trained = {item.label for item in listing.items if item.split in (TRAIN, UNSPLIT)}
    if not trained:
        raise DataError("The data has no training images, only validation or test images.")
    if listing.classes:
        return listing.classes
    if len(trained) < 2:
        raise DataError(
            f"The data has only the class '{min(trained)}'. Training needs two or more."
        )
    return tuple(sorted(trained, key=natural_key))


def labels_by_name(items: Sequence[Item], classes: Sequence[str]) -> Rows:
    index = {name: position for position, name in enumerate(classes)}
    if unknown := {item.label: item.name for item in items if item.label not in index}:
        raise DataError(
            f"Unknown class {listed(map(repr, unknown))}, as in {next(iter(unknown.values()))}. "
            f"The training classes are {listed(classes, 12)}. Classes are matched by name."
        )
    return np.array([index[item.label] for item in items], dtype=np.intp)


def _capped(listing: Listing, data: Data, seed: int) -> Listing:
    """Cap before decoding, with room for the splits that will be taken out of training."""
    assert data.limit is not None
    with_room = ceil(data.limit / (1 - data.validation) / (1 - data.test))
    kept: list[int] = []
    for split in (*SPLITS, UNSPLIT):
        rows = [row for row, item in enumerate(listing.items) if item.split == split]
        labels = [listing.items[row].label for row in rows]
        limit = with_room if split in (TRAIN, UNSPLIT) else data.limit
        kept += [rows[at] for at in stratified_cap(labels, limit, seed)]
    return listing.subset(sorted(kept))


def _cap(rows: Rows, labels: Rows, config: Config) -> Rows:
    limit = config.data.limit
    return rows[stratified_cap(labels[rows].tolist(), limit, config.seed)] if limit else rows


def _judge_unreadable(items: Sequence[Item], unreadable: Mapping[int, str]) -> list[str]:
    if not unreadable:
        return []
    totals = Counter(item.label for item in items)
    reasons = {row: f"{items[row].name} ({reason})" for row, reason in unreadable.items()}
    for label, count in Counter(items[row].label for row in unreadable).items():
        if count > max(_UNREADABLE_FEW, _UNREADABLE_SHARE * totals[label]):
            examples = listed((text for r, text in reasons.items() if items[r].label == label), 3)
            raise DataError(
                f"{count:,} of the {totals[label]:,} images of '{label}' cannot be read: "
                f"{examples}. Replace or remove them; `cnnlab check` lists them all."
            )
    return [f"Skipped {counted(len(reasons), 'unreadable file')}: {listed(reasons.values())}."]


def _require_trainable(dataset: Dataset) -> None:
    counts = dataset.class_counts(TRAIN)
    listed_classes = np.isin(np.arange(len(counts)), dataset.labels)
    if empty := [dataset.classes[at] for at in np.flatnonzero((counts == 0) & listed_classes)]:
        raise DataError(
            f"No training image is left for {listed(map(repr, empty))}: each is unreadable, "
            "a copy of a held-out image, or past data.limit."
        )
    if not len(dataset.rows[dataset.scored_split]):
        raise DataError(
            f"With {counted(int(counts.sum()), 'image')}, none can be held out to score the model. "
            "Give at least three different images, or groups, of each class."
        )
