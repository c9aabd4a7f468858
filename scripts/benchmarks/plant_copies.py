"""Measure how many resized, re-saved copies `cnnlab check` finds: DATA [KEY=VALUE]..."""

import io
import sys

import numpy as np
from PIL import Image

from cnnlab.data.images.decoding import decode
from cnnlab.data.images.loading import load_image, open_viewed
from cnnlab.data.sources.reading import read_source
from cnnlab.data.splitting.likeness import THUMBNAIL
from cnnlab.data.splitting.siblings import find_links
from cnnlab.pipeline.experiment import data_config
from cnnlab.progress import SILENT

PLANTED = 200


def copy_of(picture, rng):
    image, file = open_viewed(picture, 1000), io.BytesIO()
    scale = rng.uniform(0.5 if image.width > 64 else 1, 3)
    image.resize([round(side * scale) for side in image.size]).save(file, "JPEG", quality=75)
    return load_image(Image.open(file), THUMBNAIL)


def main(source, *overrides):
    listing, rng = (
        read_source(data_config(source, overrides).data, SILENT),
        np.random.default_rng(0),
    )
    pixels = decode(listing, THUMBNAIL, SILENT).pixels
    rows = rng.choice(len(pixels), PLANTED, replace=False).tolist()
    everything = np.concatenate([pixels, [copy_of(listing.images[row], rng) for row in rows]])
    links = find_links(everything, np.arange(len(everything)))
    pairs = {tuple(sorted(pair)) for pair in links["pair"].tolist()}
    found = sum((row, len(pixels) + number) in pairs for number, row in enumerate(rows))
    print(f"Found {found} of {PLANTED} planted copies among {len(pixels):,} images.")


if __name__ == "__main__":
    main(*sys.argv[1:])
