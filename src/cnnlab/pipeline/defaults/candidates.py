"""The networks that the default chooses among, and what each may cost.

Costs are counted in operations, not seconds, so that every machine makes the same choice.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from cnnlab.data.images.sizes import Shape
from cnnlab.data.listing import Listing

_STRIDE = 32


@dataclass(frozen=True)
class Candidate:
    name: str
    side: int
    """The input has about as many pixels as a square of this side."""
    gigaflops: float
    """For one image."""
    budget: float
    """It is considered only if one pass over all images takes at most so many teraflops."""

    @property
    def is_strong(self) -> bool:
        return self != LIGHT

    def size(self, typical: Shape) -> tuple[int, int]:
        stretch = min(max(typical[0] / typical[1], 0.1), 10) ** 0.5
        height, width = (round(self.side * k / _STRIDE) * _STRIDE for k in (stretch, 1 / stretch))
        return height, width

    def settings(self, typical: Shape) -> list[str]:
        return [f"model.name={self.name}", f"data.size={list(self.size(typical))}"]


LIGHT = Candidate("mobilenetv3_large", 224, 0.44, float("inf"))
USUAL = Candidate("efficientnetv2_s", 160, 2.9, 60)
HEAVY = Candidate("efficientnetv2_s", 224, 5.7, 4), Candidate("convnext_tiny", 224, 8.9, 4)


def affordable(listing: Listing) -> list[Candidate]:
    """The first is the one to use unless the images speak for another."""
    count = len(listing.items)
    return [one for one in (USUAL, LIGHT, *HEAVY) if count * one.gigaflops <= 1000 * one.budget]


def leaves_the_choice(overrides: Sequence[str]) -> bool:
    return not any(text.strip().startswith(("model", "data.size")) for text in overrides)
