"""Chooses the model's input from the data, where the config leaves it open."""

import numpy as np

from cnnlab.config.backbones import BACKBONES
from cnnlab.config.schema import Config
from cnnlab.data.images.loading import ImageSpec, native_shape
from cnnlab.data.listing import Listing
from cnnlab.data.sources.builtin import BUILTINS

Shape = tuple[int, int, int]
MAX_SCRATCH_SIDE = 64
_SAMPLE = 500


def typical_shape(listing: Listing) -> Shape:
    """Return the shape that the images share, or else a square of their median size."""
    if not isinstance(listing.images, list):
        height, width, channels = listing.images.shape[1:]
        return height, width, min(channels, 3)
    # The first of each class is in, so that one class of colour images is never missed.
    firsts = {item.label: row for row, item in reversed(list(enumerate(listing.items)))}
    rows = {*range(0, len(listing.items), len(listing.items) // _SAMPLE + 1), *firsts.values()}
    shapes = np.array([shape for row in rows if (shape := native_shape(listing.images[row]))])
    if not len(shapes):
        return MAX_SCRATCH_SIDE, MAX_SCRATCH_SIDE, 3
    height, width = np.median(shapes[:, :2], axis=0).astype(int).tolist()
    if (shapes[:, :2] == (height, width)).all(axis=1).mean() < 0.9:
        height = width = round((height * width) ** 0.5)
    return height, width, int(shapes[:, 2].max())


def input_spec(config: Config, typical: Shape) -> ImageSpec:
    data, (height, width, channels) = config.data, typical
    backbone, longer = BACKBONES.get(config.model.name), max(height, width)
    scale = backbone.side / longer if backbone else min(MAX_SCRATCH_SIDE / longer, 1)
    size = data.size or (max(round(height * scale), 1), max(round(width * scale), 1))
    colors = {"auto": 3 if backbone else channels, "gray": 1, "rgb": 3}[data.color]
    usual = BUILTINS[data.source].adapt if data.source in BUILTINS else "none"
    adapt = usual if data.adapt == "auto" else data.adapt
    return ImageSpec(*size, 3 if colors == 3 else 1, data.fit, adapt, data.range)
