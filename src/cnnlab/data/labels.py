"""The classes of a source, and each image's labels as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cnnlab.data.listing import TRAIN, UNSPLIT, Item, Listing
from cnnlab.data.splitting.sampling import Rows
from cnnlab.data.text import listed, natural_key
from cnnlab.errors import DataError

Targets = NDArray[np.bool_]
"""A row for each image, and a column for each class."""


@dataclass(frozen=True)
class LabelSets:
    """The sets of labels that occur. Set n is class n alone, and other sets follow those."""

    classes: int
    others: tuple[tuple[int, ...], ...] = ()

    def __len__(self) -> int:
        return self.classes + len(self.others)

    def members(self, number: int) -> tuple[int, ...]:
        return (number,) if number < self.classes else self.others[number - self.classes]

    def targets(self, numbers: Rows) -> Targets:
        targets: Targets = numbers[:, None] == np.arange(self.classes)
        for row in np.flatnonzero(numbers >= self.classes).tolist():
            targets[row, list(self.members(numbers[row]))] = True
        return targets

    def counts(self, numbers: Rows) -> Rows:
        """Return how many of the images have each class."""
        each = np.bincount(numbers, minlength=len(self))
        for members, count in zip(self.others, each[self.classes :].tolist(), strict=True):
            each[list(members)] += count
        return each[: self.classes]

    def balancing_weights(self, numbers: Rows) -> NDArray[np.float32]:
        """Return a weight for each set, by its rarest class, so that classes count equally."""
        counts, each = self.counts(numbers), np.bincount(numbers, minlength=len(self))
        rarest = [min(counts[list(self.members(n))], default=each[n]) for n in range(len(self))]
        weights = 1 / np.clip(rarest, 1, None)
        return np.asarray(weights * len(numbers) / (each @ weights), np.float32)


def classes_of(listing: Listing) -> tuple[str, ...]:
    items = [item for item in listing.items if item.split in (TRAIN, UNSPLIT)]
    if not items:
        raise DataError("The data has no training images, only validation or test images.")
    if listing.classes:
        return listing.classes
    if len({item.labels for item in items}) < 2:
        raise DataError(
            f"The data has only the class '{items[0].label}'. Training needs two or more."
        )
    return tuple(sorted({name for item in items for name in item.labels}, key=natural_key))


def numbered_labels(items: Sequence[Item], classes: Sequence[str]) -> tuple[Rows, LabelSets]:
    """Return the number of each item's set of labels, and the sets."""
    index = {name: position for position, name in enumerate(classes)}
    examples = {item.labels: item.name for item in reversed(items)}
    unknown = {n: image for names, image in examples.items() for n in names if n not in index}
    if unknown:
        raise DataError(
            f"Unknown class {listed(map(repr, unknown))}, as in {next(iter(unknown.values()))}. "
            f"The training classes are {listed(classes, 12)}. Classes are matched by name."
        )
    sets = {names: tuple(sorted(index[name] for name in names)) for names in examples}
    others = sorted({members for members in sets.values() if len(members) != 1})
    places = {members: len(classes) + at for at, members in enumerate(others)}
    numbers = {names: places[one] if one in places else one[0] for names, one in sets.items()}
    found = np.array([numbers[item.labels] for item in items], dtype=np.intp)
    return found, LabelSets(len(classes), tuple(others))
