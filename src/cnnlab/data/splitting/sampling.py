"""Seeded, stratified splits that keep copies and groups on one side."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from cnnlab.data.listing import TRAIN, VALIDATION

Rows = NDArray[np.intp]
Pair = tuple[int, int]
Labels = Sequence[Sequence[int]]
"""Each image's labels, by their number."""
_NO_LABEL = -1


def connected(count: int, pairs: Iterable[Pair]) -> Rows:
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


def members(roots: Rows) -> list[list[int]]:
    """Return the rows of each group of two or more."""
    groups = defaultdict(list)
    for row in np.flatnonzero(np.bincount(roots)[roots] > 1).tolist():
        groups[roots[row]].append(row)
    return list(groups.values())


def pairs_sharing(values: Iterable[Hashable]) -> list[Pair]:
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
    splits: list[str], target: str, share: float, labels: Labels, units: Iterable[Sequence[int]]
) -> None:
    """Move whole units from train to `target`, in their order, until each label has its share."""

    def counts(*among: str) -> Counter[int]:
        return _tally(labels, (row for row, split in enumerate(splits) if split in among))

    # Validation is a share of training; test is a share of everything.
    held, left, totals = counts(target), counts(TRAIN), counts(TRAIN, VALIDATION, target)
    quota = {label: max(round(share * total), int(total >= 3)) for label, total in totals.items()}

    def take(unit: Sequence[int], tally: Counter[int]) -> None:
        if splits[unit[0]] == TRAIN and all(left[one] > count for one, count in tally.items()):
            held.update(tally)
            left.subtract(tally)
            for row in unit:
                splits[row] = target

    having = _by_label(labels, units)
    for label in sorted(having, key=totals.__getitem__):
        for unit, tally in having[label]:
            if held[label] >= quota[label]:
                break
            # Only a unit that brings each of its labels nearer to their share.
            if all(held[one] + count / 2 <= quota[one] for one, count in tally.items()):
                take(unit, tally)
        if quota[label] and not held[label]:
            for unit, tally in sorted(having[label], key=lambda pair: len(pair[0])):
                if not held[label]:
                    take(unit, tally)


def deal(labels: Labels, units: Sequence[Sequence[int]], folds: int) -> Rows:
    """Return each row's fold, from 1, with units whole and every label spread evenly; else 0."""
    dealt, sizes = np.zeros(len(labels), np.intp), [0] * folds
    held: list[Counter[int]] = [Counter() for _ in range(folds)]
    having = _by_label(labels, sorted(units, key=len, reverse=True))
    for label in sorted(having, key=lambda one: len(having[one])):
        for unit, tally in having[label]:
            if not dealt[unit[0]]:
                fold = min((held[at][label], sizes[at], at) for at in range(folds))[2]
                held[fold].update(tally)
                sizes[fold] += len(unit)
                dealt[list(unit)] = fold + 1
    return dealt


def _tally(labels: Labels, rows: Iterable[int]) -> Counter[int]:
    return Counter(label for row in rows for label in labels[row] or (_NO_LABEL,))


def _by_label(
    labels: Labels, units: Iterable[Sequence[int]]
) -> dict[int, list[tuple[Sequence[int], Counter[int]]]]:
    having = defaultdict(list)
    for unit in units:
        for label in (tally := _tally(labels, unit)):
            having[label].append((unit, tally))
    return having


def stratified_cap(labels: Sequence[Hashable], limit: int, seed: int) -> Rows:
    """Return up to `limit` rows, in order, with every class in proportion."""
    order = np.random.default_rng(seed).permutation(len(labels)).tolist()
    totals, seen = Counter(labels), Counter[Hashable]()
    position = np.empty(len(labels))
    for row in order:
        position[row] = seen[labels[row]] / totals[labels[row]]
        seen[labels[row]] += 1
    return np.sort(np.argsort(position, kind="stable")[:limit])
