"""Tells digits and icons, which train well from scratch, from small photos, which do not."""

import numpy as np

from cnnlab.analysis import ridge
from cnnlab.data.images.decoding import decode
from cnnlab.data.images.loading import ImageSpec
from cnnlab.data.images.ranges import pixel_range
from cnnlab.data.labels import classes_of, numbered_labels
from cnnlab.data.listing import TRAIN, UNSPLIT, Listing
from cnnlab.data.splitting.sampling import stratified_cap
from cnnlab.progress import Progress

_SAMPLE, _WAVES, _SIDE = 600, 2000, 16


def pixel_skill(listing: Listing, progress: Progress) -> float:
    """Return the share of a guess's mistakes that a classifier of raw pixels avoids."""
    rows = [row for row, item in enumerate(listing.items) if item.split in (TRAIN, UNSPLIT)]
    classes, names = classes_of(listing), [listing.items[row].label for row in rows]
    sample = listing.subset([rows[at] for at in stratified_cap(names, _SAMPLE, 0)])
    spec = ImageSpec(_SIDE, _SIDE, 3, range=pixel_range(sample, progress))
    pixels = decode(sample, spec, progress).pixels.reshape(len(sample.items), -1).astype(np.float32)
    pixels -= pixels.mean(axis=0)
    pixels /= np.sqrt((pixels**2).sum(axis=1).mean()) + 1e-6
    # Random Fourier features (Rahimi and Recht) make the regression a kernel method.
    phases = pixels @ np.random.default_rng(0).standard_normal(
        (pixels.shape[1], _WAVES), np.float32
    )
    features, each = np.hstack([np.cos(phases), np.sin(phases)]), np.arange(len(pixels))
    numbers, label_sets = numbered_labels(sample.items, classes)
    targets, weights = label_sets.targets(numbers), label_sets.balancing_weights(numbers)[numbers]
    problem = ridge.Problem(features, each, targets, weights, each, np.ones(2 * _WAVES))
    best = ridge.solve(problem, penalty=0.3).left_out.argmax(axis=1)
    right, guessed = weights @ targets[each, best], (weights @ targets).max()
    return float((right - guessed) / max(float(weights @ targets.any(axis=1) - guessed), 1e-6))
