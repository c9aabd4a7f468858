"""Seeded, stratified splits that keep copies and groups on one side."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from cnnlab.data.listing import TRAIN, VALIDATION

Rows = NDArray[np.intp]


def connected(count: int, pairs: Iterable[tuple[int, int]]) -> Rows:
    """Return, for each of `count` items, the lowest item that a chain of pairs joins it to."""
    parents = list(range(count))

    def root(item: int) -> int:
        while parents[item] != item:
            parents[item] = parents[parents[item]]
            item = parents[item]
        return item

    for first, second in pairs:
        low, high = sorted((root(first), root(second)))
        parents[high] = low
    return np.array([root(item) for item in range(count)], dtype=np.intp)


def pairs_sharing(values: Iterable[Hashable]) -> list[tuple[int, int]]:
    """Pair each item with the first that has its value. An empty text joins nothing."""
    firsts: dict[Hashable, int] = {}
    pairs = (
        (firsts.setdefault(value, row), row) for row, value in enumerate(values) if value != ""
    )
    return [(first, row) for first, row in pairs if first != row]


def lots(names: Iterable[str], seed: int) -> NDArray[np.uint64]:
    """Draw each image's lot from its name, so that order and input size do not matter."""
    drawn = (hashlib.sha256(f"{seed}/{name}".encode()).digest()[:8] for name in names)
    return np.frombuffer(b"".join(drawn), "<u8")


def hold_out(
    splits: list[str],
    target: str,
    share: float,
    labels: Sequence[int],
    units: Iterable[Sequence[int]],
) -> None:
    """Move whole units from train to `target`, in their order, until each class has its share."""
    held = Counter(label for label, split in zip(labels, splits, strict=True) if split == target)
    left = Counter(label for label, split in zip(labels, splits, strict=True) if split == TRAIN)
    # Validation is a share of training; test is a share of everything.
    pool = (TRAIN, VALIDATION, target)
    totals = Counter(label for label, split in zip(labels, splits, strict=True) if split in pool)
    quota = {label: max(round(share * total), int(total >= 3)) for label, total in totals.items()}
    for unit in units:
        if splits[unit[0]] != TRAIN or all(held[labels[r]] >= quota[labels[r]] for r in unit):
            continue
        members = Counter(labels[row] for row in unit)
        if all(left[label] > count for label, count in members.items()):
            held.update(members)
            left.subtract(members)
            for row in unit:
                splits[row] = target


def stratified_cap(labels: Sequence[Hashable], limit: int, seed: int) -> Rows:
    """Return up to `limit` rows, in order, with every class in proportion."""
    order = np.random.default_rng(seed).permutation(len(labels)).tolist()
    totals, seen = Counter(labels), Counter[Hashable]()
    position = np.empty(len(labels))
    for row in order:
        position[row] = seen[labels[row]] / totals[labels[row]]
        seen[labels[row]] += 1
    return np.sort(np.argsort(position, kind="stable")[:limit])
