"""A few of a run's images, so that it can be exported and checked without its data."""

import io
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from cnnlab.data.dataset import Dataset
from cnnlab.data.images.loading import Pixels
from cnnlab.data.labels import Targets
from cnnlab.data.listing import TRAIN
from cnnlab.data.splitting.sampling import Rows, stratified_cap
from cnnlab.runs.atomic import atomic
from cnnlab.runs.folder import EXAMPLES, reading

_TRAINING, _SCORED = 100, 200
_LARGEST_LOSSLESS = 64 * 64 * 3


def sample(dataset: Dataset, split: str, limit: int) -> Rows:
    rows = dataset.rows[split]
    return rows[stratified_cap(dataset.labels[rows].tolist(), limit, 0)]


def save_examples(folder: Path, dataset: Dataset) -> None:
    scored = sample(dataset, dataset.scored_split, _SCORED)
    with atomic(folder / EXAMPLES) as partial, zipfile.ZipFile(partial, "w") as archive:
        for part, rows in (("train", sample(dataset, TRAIN, _TRAINING)), ("scored", scored)):
            for number, pixels in enumerate(dataset.pixels[rows]):
                kind = "jpeg" if pixels.size > _LARGEST_LOSSLESS else "png"
                image = Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[:, :, 0])
                image.save(file := io.BytesIO(), kind, quality=92)
                archive.writestr(zipfile.ZipInfo(f"{part}/{number}.{kind}"), file.getvalue())
        np.save(file := io.BytesIO(), dataset.targets(scored))
        archive.writestr(zipfile.ZipInfo("targets.npy"), file.getvalue(), zipfile.ZIP_DEFLATED)


def load_examples(folder: Path) -> tuple[Pixels, Pixels, Targets]:
    """Return training images, scored images, and the labels of the scored ones."""
    with reading(folder / EXAMPLES) as path, zipfile.ZipFile(path) as archive:

        def images(part: str) -> Pixels:
            files = (archive.open(name) for name in archive.namelist() if name.startswith(part))
            pictures = (np.asarray(Image.open(file, formats=["JPEG", "PNG"])) for file in files)
            return np.stack([np.atleast_3d(pixels) for pixels in pictures])

        return images("train/"), images("scored/"), np.load(archive.open("targets.npy"))
