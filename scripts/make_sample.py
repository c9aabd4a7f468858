"""Rebuild the bundled Fashion-MNIST sample from a local copy of the full set.

python scripts/make_sample.py /usr/share/datasets/fashion-mnist  # Debian's dataset-fashion-mnist
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from cnnlab.data.sources.builtin import FASHION, SAMPLE, read_builtin
from cnnlab.progress import SILENT

PER_CLASS = {"train": 600, "test": 100}
PICTURES = ("Trouser", "Bag", "Ankle boot")


def main(folder: Path) -> None:
    listing = read_builtin("fashion_mnist", folder, SILENT)
    images = np.asarray(listing.images)[..., 0]
    labels = np.array([FASHION.index(item.label) for item in listing.items], dtype=np.uint8)
    splits = np.array([item.split for item in listing.items])
    arrays = {"classes": np.array(FASHION)}
    for split, count in PER_CLASS.items():
        by_class = [np.flatnonzero((splits == split) & (labels == label)) for label in range(10)]
        rows = np.sort(np.concatenate([rows[:count] for rows in by_class]))
        arrays |= {f"x_{split}": images[rows], f"y_{split}": labels[rows]}
    np.savez_compressed(SAMPLE / "fashion.npz", **arrays)
    for name in PICTURES:
        # The last test image of its class is outside the sample; shown as a shop would show it.
        pixels = images[np.flatnonzero(labels == FASHION.index(name))[-1]]
        picture = Image.fromarray(255 - pixels).resize((224, 224), Image.Resampling.BICUBIC)
        ImageOps.expand(picture, 24, 255).save(SAMPLE / f"{name.lower().replace(' ', '_')}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
