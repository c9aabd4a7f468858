"""Score a run on its test images redrawn as a person would supply them.

python scripts/benchmarks/redraw.py runs/mnist_cnn
"""

import sys

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from cnnlab.data.sources.reading import read_source
from cnnlab.pipeline.models import load
from cnnlab.progress import SILENT
from cnnlab.runs.folder import find_run

COUNT = 1000
DIGIT_STYLES = ("dark on light", "off centre", "thin pen", "shaded paper", "transparent", "all")


def digit(pixels, style, rng):
    side = int(rng.integers(120, 400))
    ink = Image.fromarray(pixels).resize((side, side), Image.Resampling.BICUBIC)
    if style in ("thin pen", "all"):
        ink = _thinned(ink)
    if style in ("off centre", "all"):
        ink = ImageOps.expand(ink, tuple(int(rng.integers(side)) for _ in range(4)))
    if style == "transparent":
        return Image.merge("RGBA", [Image.new("L", ink.size)] * 3 + [ink])
    if style not in ("shaded paper", "all"):
        return ImageOps.invert(ink)
    y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in ink.size[::-1]), indexing="ij")
    light = 180 + rng.uniform(-35, 35) * x + rng.uniform(-35, 35) * y - 15 * (x * x + y * y)
    shade = light * (1 - 0.75 * np.asarray(ink) / 255) + rng.normal(0, 4, light.shape)
    return Image.fromarray((shade[..., None] * (1, 0.97, 0.9)).clip(0, 255).astype(np.uint8))


def _thinned(ink):
    """Redraw the middle of each stroke (Lantuejoul's skeleton) with a fine pen."""
    shape = ink.resize((112, 112)).point(lambda value: 255 * (value > 110))
    middle = np.zeros((112, 112), np.uint8)
    while shape.getbbox():
        eroded = shape.filter(ImageFilter.MinFilter(3))
        middle |= np.asarray(shape) & ~np.asarray(eroded.filter(ImageFilter.MaxFilter(3)))
        shape = eroded
    return Image.fromarray(middle).filter(ImageFilter.MaxFilter(3)).resize(ink.size)


def product(pixels, style, rng):
    side = int(rng.integers(120, 400))
    photo = Image.fromarray(255 - pixels).resize((side, side), Image.Resampling.BICUBIC)
    margins = tuple(int(rng.integers(side // 3)) for _ in range(4))
    return ImageOps.expand(photo, margins if style == "on white, with margins" else 0, 255)


def accuracies(folder, count=COUNT):
    classifier, rng = load(folder), np.random.default_rng(0)
    listing = read_source(find_run(folder).config.data, SILENT)
    rows = [row for row, item in enumerate(listing.items) if item.split == "test"][:count]
    images, truth = listing.images[rows, :, :, 0], [listing.items[row].label for row in rows]
    redraw, styles = product, ("on white", "on white, with margins")
    if classifier.spec.adapt == "digit":
        redraw, styles = digit, DIGIT_STYLES

    def accuracy(pictures):
        return float(np.mean([p.label for p in classifier.predict(pictures)] == np.array(truth)))

    redrawn = {style: accuracy([redraw(image, style, rng) for image in images]) for style in styles}
    return {"original": accuracy(list(images))} | redrawn


if __name__ == "__main__":
    for name, value in accuracies(sys.argv[1]).items():
        print(f"{name:24}{value:.1%}")
