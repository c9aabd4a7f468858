"""The page on which a user goes through the likely wrong labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cnnlab.data.corrections import Corrections
from cnnlab.data.dataset import Dataset
from cnnlab.data.images.loading import open_viewed
from cnnlab.data.splitting.sampling import Rows
from cnnlab.reporting.pages.parts import embedded, filled, thumbnail
from cnnlab.tasks.task import Floats

_SIMILAR, _LARGE, _SMALL = 4, 336, 112


@dataclass(frozen=True)
class Review:
    """Everything is in the order of `rows`: the likeliest wrong label first."""

    dataset: Dataset
    rows: Rows
    belief: Floats
    """The probability of the given label."""
    suggested: list[tuple[str, ...]]
    places: Floats
    corrections: Corrections
    """Those that the run was trained with, which a new file must keep."""

    def as_json(self) -> list[dict[str, Any]]:
        items = (self.dataset.items[row] for row in self.rows.tolist())
        return [
            {"image": item.name, "label": item.label, "suggested": "; ".join(new), "probability": p}
            for item, new, p in zip(items, self.suggested, self.belief.tolist(), strict=True)
        ]


def render(review: Review, name: str, command: str, count: int) -> str:
    dataset, entries = review.dataset, review.as_json()[:count]
    places = review.places - review.places.mean(axis=0)
    places /= np.linalg.norm(places, axis=1, keepdims=True) + 1e-9
    small: dict[int, dict[str, str]] = {}
    for at, entry in enumerate(entries):
        nearest = np.argsort(-(places @ places[at]))[: _SIMILAR + 1]
        similar = review.rows[nearest[nearest != at][:_SIMILAR]].tolist()
        for row in set(similar) - small.keys():
            picture = embedded(thumbnail(dataset.pixels[row], _SMALL))
            small[row] = {"picture": picture, "label": dataset.items[row].label}
        entry |= {"picture": _large(dataset, int(review.rows[at])), "similar": similar}
    data = {
        "entries": entries,
        "small": small,
        "classes": dataset.classes,
        "several": bool(dataset.label_sets.others),
        "earlier": list(review.corrections.items()),
        "key": dataset.fingerprint(),
    }
    return filled("review.html", name=name, command=command, total=len(review.rows), data=data)


def _large(dataset: Dataset, row: int) -> str:
    """From the file, since the model's input may be too small to judge a label by."""
    if not isinstance(dataset.images, list):
        return embedded(thumbnail(dataset.pixels[row], _LARGE))
    picture = open_viewed(dataset.images[row], _LARGE, dataset.spec.range)
    picture.thumbnail((_LARGE, _LARGE))
    return embedded(picture)
