"""Augmentation of whole batches: NumPy draws the random numbers, and the graph applies them."""

from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from cnnlab.config.schema import Augment
from cnnlab.training.resample import warped

Batch = dict[str, Any]
Floats = NDArray[np.floating[Any]]
_GREY = 127.5


def draw(
    augment: Augment, images: NDArray[Any], mirrored: NDArray[np.bool_], rng: np.random.Generator
) -> Batch:
    """Return the images with the random numbers that `apply` needs for them."""
    count, height, width, _ = images.shape
    draws: Batch = {}
    if augment.shift or _resamples(augment):
        warps = draws["warp"] = _draw_warps(augment, count, height, width, rng)
        if augment.flip:  # As part of the warp, it costs nothing.
            warps[mirrored, :3] = (0, 0, width - 1) - warps[mirrored, :3]
    elif augment.flip:
        images = images.copy()
        images[mirrored] = images[mirrored, :, ::-1]
    if augment.brightness or augment.contrast:
        spread = rng.uniform(-1, 1, (count, 2))
        draws["tone"] = spread * (augment.contrast, 255 * augment.brightness) + (1, 0)
    if augment.cutout:
        draws["cutout"] = _draw_boxes(np.full(count, augment.cutout), height, width, rng)
    if augment.mixup or augment.cutmix:
        draws["mix"] = _draw_mixes(augment, count, height, width, rng)
    return {"image": images} | {key: value.astype(np.float32) for key, value in draws.items()}


def preview(augment: Augment, images: NDArray[np.uint8], seed: int) -> NDArray[np.uint8]:
    batch = draw(augment, images, np.arange(len(images)) % 2 == 1, np.random.default_rng(seed))
    tensors = {key: ops.convert_to_tensor(value) for key, value in batch.items()}
    return np.asarray(ops.convert_to_numpy(apply(augment, tensors)).round(), np.uint8)


def mixed_targets(targets: Floats, batch: Batch) -> Floats:
    """Blend each label with its partner's, by the share of the picture that the partner has."""
    if "mix" not in batch:
        return targets
    top, left, bottom, right, strength = batch["mix"].T
    area = np.prod(batch["image"].shape[1:3])
    share = ((bottom - top) * (right - left) * strength / area)[:, None]
    mixed: Floats = targets * (1 - share) + targets[::-1] * share
    return mixed.astype(np.float32)


def apply(augment: Augment, batch: Batch) -> Any:
    """Return float images in 0..255. A batch without draws is only converted."""
    images = ops.cast(batch["image"], "float32")
    if "warp" in batch:
        images = warped(images, batch["warp"], _resamples(augment), augment.fill)
    if "tone" in batch:
        tone = batch["tone"][:, None, None, :]
        mean = ops.mean(images, axis=(1, 2, 3), keepdims=True)
        images = ops.clip((images - mean) * tone[..., :1] + mean + tone[..., 1:], 0, 255)
    if "cutout" in batch:
        images += (_GREY - images) * _inside(batch["cutout"], images)
    if "mix" in batch:
        share = _inside(batch["mix"], images) * batch["mix"][:, None, None, 4:]
        images += (ops.flip(images, axis=0) - images) * share
    return images


def _resamples(augment: Augment) -> bool:
    return bool(augment.rotation or augment.shear or augment.zoom)


def _draw_warps(
    augment: Augment, count: int, height: int, width: int, rng: np.random.Generator
) -> Floats:
    """Compose every geometric step into one map from output pixels to input pixels."""
    angle, shear = np.radians([[augment.rotation], [augment.shear]]) * rng.uniform(
        -1, 1, (2, count)
    )
    zoom = 1 + augment.zoom * rng.uniform(-1, 1, (count, 1, 2))
    shift = augment.shift * rng.uniform(-1, 1, (count, 2)) * (width, height)
    axes = [[np.cos(angle), -np.sin(angle + shear)], [np.sin(angle), np.cos(angle + shear)]]
    matrix = np.moveaxis(np.array(axes), -1, 0) * zoom
    centre = (np.array([width, height]) - 1) / 2
    # A shift alone moves by whole pixels, which keeps the picture sharp.
    offset = centre - matrix @ centre + (shift if _resamples(augment) else shift.round())
    return np.concatenate([matrix, offset[:, :, None]], axis=2).reshape(count, 6)


def _draw_boxes(sides: Floats, height: int, width: int, rng: np.random.Generator) -> Floats:
    """Return top, left, bottom and right of boxes whose centres lie anywhere in the image."""
    centres, half = rng.random((len(sides), 2)), sides[:, None] / 2
    corners = np.concatenate([centres - half, centres + half], axis=1).clip(0, 1)
    return np.asarray(corners * (height, width, height, width)).round()


def _draw_mixes(
    augment: Augment, count: int, height: int, width: int, rng: np.random.Generator
) -> Floats:
    """Return a box and a strength: mixup blends the whole picture, CutMix replaces a patch."""
    cut = bool(augment.cutmix) and (not augment.mixup or rng.random() < 0.5)
    alpha = augment.cutmix if cut else augment.mixup
    share = rng.beta(alpha, alpha, count)
    if cut:
        return np.column_stack([_draw_boxes(np.sqrt(share), height, width, rng), np.ones(count)])
    return np.column_stack([np.tile([0, 0, height, width], (count, 1)), share])


def _inside(boxes: Any, images: Any) -> Any:
    top, left, bottom, right = (boxes[:, side, None, None, None] for side in range(4))
    rows = ops.arange(images.shape[1], dtype="float32")[:, None, None]
    columns = ops.arange(images.shape[2], dtype="float32")[:, None]
    inside = (rows >= top) & (rows < bottom) & (columns >= left) & (columns < right)
    return ops.cast(inside, "float32")
