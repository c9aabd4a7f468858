"""Sources that hold pixels, not image files: IDX, CIFAR's binary form and `.npz`."""

import math
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cnnlab.data.images.arrays import is_deep, set_range
from cnnlab.data.images.depth import BYTES, FRACTIONS, to_bytes
from cnnlab.data.images.loading import Pixels
from cnnlab.data.listing import SPLIT_WORDS, UNSPLIT, Item, Listing
from cnnlab.data.text import canonical, listed
from cnnlab.errors import DataError

Labelled = tuple[NDArray[Any], NDArray[Any]]
MAX_NPZ_BYTES = 16 * 10**9
_ARRAY_WORDS = {
    **dict.fromkeys(("x", "images", "image", "data"), "x"),
    **dict.fromkeys(("y", "labels", "label", "targets"), "y"),
}


def parse_idx(content: bytes, name: str) -> Pixels:
    rank = content[3] if content[:3] == b"\0\0\x08" and len(content) > 3 else 0
    start = 4 + 4 * rank
    shape = [int.from_bytes(content[at : at + 4], "big") for at in range(4, start, 4)]
    if rank not in (1, 3) or not 0 < math.prod(shape) == len(content) - start:
        raise DataError(f"{name} is not a whole IDX file. Get a fresh copy.")
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)


def parse_cifar(content: bytes, name: str, label_bytes: int) -> Labelled:
    size = label_bytes + 3 * 32 * 32
    if not content or len(content) % size:
        raise DataError(f"{name} is not a whole CIFAR binary file. Get a fresh copy.")
    records = np.frombuffer(content, np.uint8).reshape(-1, size)
    images = records[:, label_bytes:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return images, records[:, label_bytes - 1]


def array_listing(splits: Mapping[str, Labelled], classes: Sequence[str], source: Path) -> Listing:
    """With `classes`, labels are indices into it; without, they are the names."""
    items = []
    for split, (images, labels) in splits.items():
        if len(images) != len(labels) or labels.ndim != 1:
            raise DataError(f"{source} has {len(images)} {split} images but {len(labels)} labels.")
        if classes and not 0 <= labels.min() <= labels.max() < len(classes):
            raise DataError(f"{source} has labels outside its {len(classes)} classes.")
        names = [classes[label] if classes else canonical(str(label)) for label in labels.tolist()]
        items += [Item(f"{split or 'x'}/{at}", (name,), split) for at, name in enumerate(names)]
    if len({images.shape[1:] for images, _ in splits.values()}) > 1:
        raise DataError(f"The splits of {source} have images of different shapes.")
    dtype = np.result_type(*(images for images, _ in splits.values()))
    pixels = np.empty((len(items), *images.shape[1:]), dtype)
    np.concatenate([images for images, _ in splits.values()], out=pixels)
    return Listing(items, pixels.reshape(*pixels.shape[:3], -1), tuple(classes))


def read_npz(path: Path) -> Listing:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            assert archive.zip is not None
            if sum(member.file_size for member in archive.zip.infolist()) > MAX_NPZ_BYTES:
                raise DataError(f"{path} holds over {MAX_NPZ_BYTES // 10**9} GB. Use image files.")
            splits = {
                split: (_images(archive[keys["x"]]), _labels(archive[keys["y"]]))
                for split, keys in _pairs(archive.files, path).items()
            }
            classes = archive["classes"].astype(str).tolist() if "classes" in archive else []
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        reason = "it holds pickled objects" if "pickle" in str(error) else error
        raise DataError(f"Cannot use {path}: {reason}.") from None
    splits = _on_one_scale(splits)
    numbered = all(labels.dtype.kind in "iu" for _, labels in splits.values())
    return array_listing(splits, classes if numbered else [], path)


def _on_one_scale(splits: dict[str, Labelled]) -> dict[str, Labelled]:
    """A script often divides only some of its splits by 255."""
    ranges = {split: set_range(x) if is_deep(x) else BYTES for split, (x, _) in splits.items()}
    if set(ranges.values()) != {FRACTIONS, BYTES}:
        return splits
    return {split: (to_bytes(x, ranges[split]), y) for split, (x, y) in splits.items()}


def _pairs(keys: list[str], path: Path) -> dict[str, dict[str, str]]:
    pairs: dict[str, dict[str, str]] = {}
    for key in keys:
        words = re.split(r"[_\- ]", key.lower())
        roles = [_ARRAY_WORDS[word] for word in words if word in _ARRAY_WORDS]
        splits = [SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS]
        if len(roles) == 1 and len(words) == 1 + len(splits):
            pairs.setdefault(splits[0] if splits else UNSPLIT, {})[roles[0]] = key
    if not pairs or any(len(pair) < 2 for pair in pairs.values()):
        raise DataError(
            f"{path} holds {listed(keys) or 'nothing'}, but needs pairs of images and labels: "
            "x_train and y_train, and optionally x_val, y_val, x_test and y_test."
        )
    return dict(sorted(pairs.items()))


def _images(array: NDArray[Any]) -> NDArray[Any]:
    """Values of over 8 bits stay as they are, to be scaled by the range of the whole set."""
    if array.dtype.kind not in "biuf":
        raise ValueError(f"pixels must be numbers, not {array.dtype}")
    if array.ndim == 4 and array.shape[3] not in (1, 3, 4) and array.shape[1] in (1, 3):
        array = array.transpose(0, 2, 3, 1)
    if not array.size or not (array.ndim == 3 or (array.ndim == 4 and array.shape[3] in (1, 3, 4))):
        raise ValueError(f"images of shape {array.shape} are not (count, height, width, channels)")
    return array * np.uint8(255) if array.dtype == np.bool_ else array


def _labels(array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim == 2 and array.shape[1] > 1:
        if array.dtype.kind not in "biuf" or ((array == 1).sum(axis=1) != 1).any():
            raise ValueError("an image has no label or several; cnnlab needs one for each")
        return np.asarray(array.argmax(axis=1))
    labels = array.reshape(-1)
    if labels.dtype.kind == "f":
        if not (np.isfinite(labels) & (labels == labels.round())).all():
            raise ValueError("labels must be whole numbers or names")
        return labels.astype(np.int64)
    return labels.astype(str) if labels.dtype.kind == "S" else labels
