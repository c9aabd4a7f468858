"""Decides each image's split, so that nothing a model is scored on is trained on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cnnlab.config.schema import Data
from cnnlab.data.images.decoding import Digests
from cnnlab.data.listing import TEST, TRAIN, VALIDATION, Item
from cnnlab.data.splitting.grouping import Groups
from cnnlab.data.splitting.sampling import Labels, Rows, deal, hold_out, lots, members
from cnnlab.data.text import counted, listed

LEFT_OUT = "left out"
_PRIORITY = {TRAIN: 0, VALIDATION: 1, TEST: 2}
_LEAST_SHARE_KEPT = 0.75


@dataclass(frozen=True)
class EarlierSplits:
    folder: Path
    splits: Mapping[int | str, str]
    """By an image's digest, and by its name."""
    binding: bool = False
    """To repeat a run, its images keep their split even where that parts siblings."""


@dataclass(frozen=True)
class Splitter:
    items: Sequence[Item]
    labels: Labels
    digests: Digests
    groups: Groups
    usable: Rows
    data: Data
    drops_leaks: bool

    def assign(self, earlier: EarlierSplits | None) -> tuple[list[str], list[str]]:
        """Return each image's split, which is empty for an unusable one, and notes."""
        splits, notes = self._splits([""] * len(self.items), False), []
        if earlier:
            before = [
                earlier.splits.get(digest) or earlier.splits.get(item.name, "")
                for item, digest in zip(self.items, self.digests.tolist(), strict=True)
            ]
            kept = self._splits(before, earlier.binding)
            if starved := _starved(Counter(kept), Counter(splits)):
                notes.append(
                    f"The images are split afresh, since keeping their split from "
                    f"{earlier.folder} would leave only {starved}."
                )
            elif kept != splits:
                splits = kept
                notes.append(f"Images keep the split that they had in {earlier.folder}.")
        return splits, notes + self._leak_notes(splits)

    def folds(self, rows: Rows) -> Rows:
        """Return each image's fold, or 0."""
        if not self.data.folds:
            return np.zeros(len(self.items), np.intp)
        return deal(self.labels, self._units(rows.tolist()), self.data.folds)

    def _splits(self, before: Sequence[str], binding: bool) -> list[str]:
        splits = [""] * len(self.items)
        for row in self.usable.tolist():
            splits[row] = self.items[row].split or TRAIN
        wanted = self._shares(set(splits))
        if self.drops_leaks:
            for group in members(self.groups.sure):
                _keep_one_side([r for r in group if splits[r]], splits, before if binding else ())
        free = []
        for unit in self._units(row for row, split in enumerate(splits) if split == TRAIN):
            known = {row: before[row] for row in unit if before[row] in (TRAIN, *wanted)}
            if not known:
                free.append(unit)
                continue
            # A group that now joins two sides goes to training: it has been trained on.
            side = min(known.values(), key=_PRIORITY.__getitem__)
            for row in unit:
                splits[row] = known.get(row, side) if binding else side
        for target, share in wanted.items():
            hold_out(splits, target, share, self.labels, free)
        return splits

    def _shares(self, given: set[str]) -> dict[str, float]:
        if self.data.folds:
            return {}
        shares = {} if given & {TEST, VALIDATION} else {TEST: self.data.test}
        if VALIDATION not in given and self.data.validation:
            shares[VALIDATION] = self.data.validation
        return shares

    def _units(self, rows: Iterable[int]) -> list[list[int]]:
        """Return the rows by group, in the order of their lots."""
        chosen = np.fromiter(rows, np.intp)
        drawn = lots((self.items[row].name for row in chosen.tolist()), self.data.split_seed)
        order, units = chosen[np.argsort(drawn, kind="stable")], defaultdict(list)
        for row, root in zip(order.tolist(), self.groups.likely[order].tolist(), strict=True):
            units[root].append(row)
        return list(units.values())

    def _leak_notes(self, splits: list[str]) -> list[str]:
        notes, items = [], self.items
        if dropped := [items[row].name for row, split in enumerate(splits) if split == LEFT_OUT]:
            notes.append(
                f"Left out {counted(len(dropped), 'image')} with a copy or a group member in a "
                f"held-out split: {listed(dropped, 3)}."
            )
        scored = TEST if TEST in splits else VALIDATION
        # A look-alike with another label cannot raise the score.
        roots = list(zip(self.groups.likely.tolist(), map(tuple, self.labels), strict=True))
        trained = {roots[row]: row for row, split in enumerate(splits) if split == TRAIN}
        near = [
            row for row, split in enumerate(splits) if split == scored and roots[row] in trained
        ]
        if near and self.drops_leaks:
            notes.append(
                f"In the splits as they were given, {len(near):,} of the "
                f"{counted(splits.count(scored), f'{scored} image')} may show the same object as a "
                f"training image, such as {items[near[0]].name} and "
                f"{items[trained[roots[near[0]]]].name}. If they do, the score is too high. "
                "`cnnlab check` draws them."
            )
        return notes


def _keep_one_side(group: list[int], splits: list[str], bound: Sequence[str]) -> None:
    """Of copies or group members in the user's own splits, only the most held-out stay."""
    kept = max((splits[row] for row in group), key=_PRIORITY.__getitem__, default="")
    for row in group:
        if splits[row] != kept and not (bound and bound[row]):
            splits[row] = LEFT_OUT


def _starved(kept: Counter[str], fresh: Counter[str]) -> str:
    short = [split for split in _PRIORITY if kept[split] < _LEAST_SHARE_KEPT * fresh[split]]
    return " and ".join(counted(kept[split], f"{split} image") for split in short)
