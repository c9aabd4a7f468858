"""Decides each image's split, so that nothing a model is scored on is trained on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from cnnlab.config.schema import Data
from cnnlab.data.images.decoding import Digests
from cnnlab.data.listing import TEST, TRAIN, VALIDATION, Item
from cnnlab.data.splitting.sampling import Rows, connected, hold_out, lots, pairs_sharing

LEFT_OUT = "left out"
_PRIORITY = {TRAIN: 0, VALIDATION: 1, TEST: 2}


def assign_splits(
    items: Sequence[Item],
    labels: Rows,
    digests: Digests,
    data: Data,
    seed: int,
    earlier: Mapping[int | str, str],
    drop_leaks: bool,
) -> list[str]:
    """`earlier` maps digests and names to the splits that they had in an earlier run."""
    given = {item.split for item in items}
    wanted = {} if given & {TEST, VALIDATION} else {TEST: data.test}
    if VALIDATION not in given and data.validation:
        wanted[VALIDATION] = data.validation
    splits = [item.split or TRAIN for item in items]
    keys = digests.tolist()
    pairs = pairs_sharing(keys) + pairs_sharing(item.group for item in items)
    free = []
    for unit in _units_by_lot(
        connected(len(items), pairs), lots((item.name for item in items), seed)
    ):
        if drop_leaks and len(unit) > 1:
            _keep_one_side(unit, splits)
        unit = [row for row in unit if splits[row] == TRAIN]
        recorded = (earlier.get(keys[row]) or earlier.get(items[row].name, "") for row in unit)
        before = [split for split in recorded if split == TRAIN or split in wanted]
        if before:
            # A group that now joins two sides goes to training: it has been trained on.
            for row in unit:
                splits[row] = min(before, key=_PRIORITY.__getitem__)
        elif unit:
            free.append(unit)
    for target, share in wanted.items():
        hold_out(splits, target, share, labels.tolist(), free)
    return splits


def _units_by_lot(roots: Rows, drawn: Digests) -> list[list[int]]:
    units = defaultdict(list)
    order = np.argsort(drawn, kind="stable")
    for row, root in zip(order.tolist(), roots[order].tolist(), strict=True):
        units[root].append(row)
    return list(units.values())


def _keep_one_side(unit: list[int], splits: list[str]) -> None:
    """Of copies or group members in the user's own splits, only the most held-out stay."""
    kept = max((splits[row] for row in unit), key=_PRIORITY.__getitem__)
    for row in unit:
        if splits[row] != kept:
            splits[row] = LEFT_OUT
