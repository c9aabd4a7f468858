"""A source made ready for training: decoded, checked and split."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from cnnlab.config.schema import Data
from cnnlab.data.images.decoding import Decoded, Digests, decode
from cnnlab.data.images.loading import ImageSpec, Pixels
from cnnlab.data.images.ranges import pixel_range
from cnnlab.data.labels import LabelSets, Targets, classes_of, numbered_labels
from cnnlab.data.listing import SPLITS, TEST, TRAIN, UNSPLIT, VALIDATION, Item, Listing
from cnnlab.data.sources.builtin import BUILTINS
from cnnlab.data.splitting.assignment import EarlierSplits, Splitter
from cnnlab.data.splitting.grouping import Groups, find_groups, group_notes
from cnnlab.data.splitting.sampling import Rows, stratified_cap
from cnnlab.data.text import counted, listed
from cnnlab.errors import DataError
from cnnlab.progress import Progress

_UNREADABLE_SHARE, _UNREADABLE_FEW = 0.05, 3


@dataclass(frozen=True)
class Dataset:
    """Arrays with a row for each listed image, and the rows that each split uses."""

    spec: ImageSpec
    classes: tuple[str, ...]
    items: Sequence[Item]
    images: list[str] | Pixels
    """As the source has them."""
    pixels: Pixels
    labels: Rows
    """Numbers of `label_sets`."""
    label_sets: LabelSets
    digests: Digests
    groups: Rows
    """Siblings share a number."""
    folds: Rows
    """From 1 for the training images under cross-validation, and otherwise 0."""
    rows: Mapping[str, Rows]
    unreadable: Mapping[int, str]
    task: str
    dropped: tuple[Item, ...]
    notes: tuple[str, ...] = ()

    @property
    def scored_split(self) -> str:
        if self.folds.any():
            return TRAIN
        return TEST if len(self.rows[TEST]) else VALIDATION

    def described(self) -> str:
        if self.folds.any():
            return f"{len(self.rows[TRAIN]):,} in {self.folds.max()} folds"
        return ", ".join(f"{len(rows):,} {split}" for split, rows in self.rows.items())

    def targets(self, rows: Rows) -> Targets:
        return self.label_sets.targets(self.labels[rows])

    def class_counts(self, split: str) -> Rows:
        return self.label_sets.counts(self.labels[self.rows[split]])

    def fingerprint(self) -> str:
        names = *self.classes, *map(str, self.label_sets.others)
        digest = hashlib.sha256("\0".join(names).encode())
        for rows in self.rows.values():
            digest.update(self.digests[rows].tobytes() + self.labels[rows].astype("<i8").tobytes())
            digest.update(b"/")
        return digest.hexdigest()[:32]


def load_dataset(
    listing: Listing, data: Data, spec: ImageSpec, earlier: EarlierSplits | None, progress: Progress
) -> Dataset:
    classes, listing = classes_of(listing), capped(listing, data)
    # A first range serves to find the siblings, which the splits depend on.
    measured = replace(spec, range=spec.range or pixel_range(listing, progress))
    decoded = decode_source(listing, data, measured, progress)
    notes = judge_unreadable(listing.items, decoded.unreadable)
    groups = groups_of(listing, data, decoded, progress)
    dataset = with_splits(unsplit(listing, classes, decoded, groups.likely), groups, data, earlier)
    if measured != spec:
        limits = pixel_range(listing.subset(dataset.rows[TRAIN].tolist()), progress)
        if limits and limits != measured.range:
            return load_dataset(listing, data, replace(spec, range=limits), earlier, progress)
    notes += group_notes(listing.items, groups) * (data.source not in BUILTINS)
    return replace(dataset, notes=(*listing.notes, *notes, *dataset.notes))


def decode_source(listing: Listing, data: Data, spec: ImageSpec, progress: Progress) -> Decoded:
    builtin = BUILTINS.get(data.source)
    return decode(listing, spec, progress, bool(builtin and builtin.adapt == spec.adapt))


def groups_of(listing: Listing, data: Data, decoded: Decoded, progress: Progress) -> Groups:
    """A built-in set is a benchmark, whose scores must stay comparable with published ones."""
    rule = "none" if data.source in BUILTINS and data.group == "auto" else data.group
    return find_groups(listing, decoded, rule, progress)


def unsplit(listing: Listing, classes: tuple[str, ...], decoded: Decoded, groups: Rows) -> Dataset:
    """Return a dataset whose readable images are all in the split `UNSPLIT`."""
    labels, label_sets = numbered_labels(listing.items, classes)
    return Dataset(
        spec=decoded.spec,
        classes=classes,
        items=listing.items,
        images=listing.images,
        pixels=decoded.pixels,
        labels=labels,
        label_sets=label_sets,
        digests=decoded.digests,
        groups=groups,
        folds=np.zeros(len(labels), np.intp),
        rows={UNSPLIT: np.setdiff1d(np.arange(len(labels)), list(decoded.unreadable))},
        unreadable=decoded.unreadable,
        dropped=listing.dropped,
        task="multi_label" if listing.multi_label else "single_label",
    )


def with_splits(
    dataset: Dataset, groups: Groups, data: Data, earlier: EarlierSplits | None
) -> Dataset:
    splitter = Splitter(
        dataset.items,
        list(map(dataset.label_sets.members, dataset.labels.tolist())),
        dataset.digests,
        groups,
        dataset.rows[UNSPLIT],
        data,
        drops_leaks=data.source not in BUILTINS,
    )
    splits, notes = splitter.assign(earlier)
    rows = {name: np.flatnonzero(np.array(splits) == name) for name in SPLITS}
    if data.limit:
        rows = {
            name: own[stratified_cap(dataset.labels[own].tolist(), data.limit, data.split_seed)]
            for name, own in rows.items()
        }
    if data.folds and (spare := len(rows[VALIDATION]) + len(rows[TEST])):
        rows |= dict.fromkeys((VALIDATION, TEST), rows[TEST][:0])
        notes.append(
            f"Cross-validation leaves the {spare:,} held-out images alone. "
            "`cnnlab evaluate --data` scores them."
        )
    dataset = replace(dataset, rows=rows, folds=splitter.folds(rows[TRAIN]), notes=tuple(notes))
    _require_trainable(dataset)
    return dataset


def capped(listing: Listing, data: Data) -> Listing:
    """Cap before decoding, with room for the splits that will be taken out of training."""
    if not data.limit:
        return listing
    with_room = ceil(data.limit / (1 - data.validation) / (1 - data.test))
    kept: list[int] = []
    for split in (*SPLITS, UNSPLIT):
        rows = [row for row, item in enumerate(listing.items) if item.split == split]
        labels = [listing.items[row].label for row in rows]
        limit = with_room if split in (TRAIN, UNSPLIT) else data.limit
        kept += [rows[at] for at in stratified_cap(labels, limit, data.split_seed)]
    return listing.subset(sorted(kept))


def judge_unreadable(items: Sequence[Item], unreadable: Mapping[int, str]) -> list[str]:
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
    listed_classes = dataset.label_sets.counts(dataset.labels) > 0
    if empty := [dataset.classes[at] for at in np.flatnonzero((counts == 0) & listed_classes)]:
        raise DataError(
            f"No training image is left for {listed(map(repr, empty))}: each is unreadable, "
            "a copy of a held-out image, or past data.limit."
        )
    # With one group for each class, no model would know the class that it is scored on.
    few = dataset.folds.any() and len(np.unique(dataset.groups[dataset.rows[TRAIN]])) <= len(counts)
    if few or not len(dataset.rows[dataset.scored_split]):
        images = counted(len(dataset.rows[TRAIN]), "image")
        raise DataError(
            f"With {images}, none can be held out to score the model. "
            "Give at least three different images, or groups, of each class."
        )
