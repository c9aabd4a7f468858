"""What every source is read into: labelled images that are not yet decoded or split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from cnnlab.data.images.loading import Pixels

TRAIN, VALIDATION, TEST, UNSPLIT = "train", "validation", "test", ""
CROSS_VALIDATION = "cross-validation"
SPLITS = (TRAIN, VALIDATION, TEST)
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}


@dataclass(frozen=True, slots=True)
class Item:
    name: str
    labels: tuple[str, ...]
    """One name for single-label data, and any number for multi-label data."""
    split: str = UNSPLIT
    group: str = ""
    corrected: bool = False

    @property
    def label(self) -> str:
        return "; ".join(self.labels)


@dataclass(frozen=True)
class Listing:
    items: Sequence[Item]
    images: list[str] | Pixels
    """A path for each item, or all their pixels as NHWC."""
    classes: tuple[str, ...] = ()
    """Empty unless the source has an order of its own."""
    notes: tuple[str, ...] = ()
    multi_label: bool = False
    dropped: tuple[Item, ...] = ()
    """The images that `data.corrections` leaves out."""

    def subset(self, rows: Sequence[int]) -> Self:
        images = self.images
        chosen = [images[row] for row in rows] if isinstance(images, list) else images[list(rows)]
        return replace(self, items=[self.items[row] for row in rows], images=chosen)
