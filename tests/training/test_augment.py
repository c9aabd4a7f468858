import numpy as np
import pytest
from scipy import ndimage

from cnnlab.config.schema import Augment
from cnnlab.data.labels import LabelSets
from cnnlab.training.augment import apply, draw, mixed_targets, preview
from cnnlab.training.batches import TrainingBatches, TrainingData
from tests.helpers import fashion

IMAGES = fashion()[0][:32, :, 2:26, None]


def drawn(images=IMAGES, **settings):
    augment = Augment(**settings)
    batch = draw(augment, images, np.zeros(len(images), bool), np.random.default_rng(0))
    return batch, np.asarray(apply(augment, batch))


def test_without_settings_nothing_changes():
    assert (preview(Augment(), IMAGES, 0) == IMAGES).all()


@pytest.mark.parametrize(
    ("fill", "mode"), [("nearest",) * 2, ("reflect",) * 2, ("constant", "grid-constant")]
)
def test_the_composed_warp_is_scipys_resampling_about_the_centre(fill, mode):
    batch, warped = drawn(rotation=20, shear=5, zoom=0.2, fill=fill)
    for image, (a, b, x, c, d, y), got in zip(IMAGES, batch["warp"], warped, strict=True):
        plane = image[..., 0].astype(float)
        expected = ndimage.affine_transform(plane, [[d, c], [b, a]], (y, x), order=1, mode=mode)
        assert np.abs(got[..., 0] - expected).max() < 0.1
        assert (a * 11.5 + b * 13.5 + x, c * 11.5 + d * 13.5 + y) == pytest.approx((11.5, 13.5))
        assert abs(np.degrees(np.arctan2(c, a))) <= 20 and 0.8 <= np.hypot(a, c) <= 1.2


def test_a_shift_alone_moves_whole_pixels():
    batch, shifted = drawn(shift=0.1, fill="constant")
    assert np.abs(batch["warp"][:, [2, 5]]).max() == 3
    for image, warp, got in zip(IMAGES, batch["warp"], shifted, strict=True):
        assert (got == ndimage.shift(image, (-warp[5], -warp[2], 0), order=0)).all()


def test_brightness_contrast_and_cutout_stay_in_their_ranges():
    grey = IMAGES // 4 + 96
    change = (drawn(grey, brightness=0.1)[1] - grey).mean(axis=(1, 2, 3))
    assert 15 < np.abs(change).max() <= 25.5
    ratio = drawn(grey, contrast=0.3)[1].std(axis=(1, 2, 3)) / grey.std(axis=(1, 2, 3))
    assert 0.2 < np.abs(ratio - 1).max() <= 0.3
    assert (drawn(cutout=0.5)[1] == 127.5).sum(axis=(1, 2, 3)).max() == 14 * 12


@pytest.mark.parametrize("kind", ["mixup", "cutmix"])
def test_labels_are_mixed_as_the_pixels_are(kind):
    labels = np.arange(32) % 2
    batch, mixed = drawn(np.ones_like(IMAGES) * labels[:, None, None, None], **{kind: 1.0})
    targets = mixed_targets(np.eye(2)[labels], batch)
    assert np.allclose(targets[:, 1], mixed.mean(axis=(1, 2, 3)), atol=1e-5)
    assert targets.max(axis=1).min() < 0.8


def test_each_epoch_sees_every_image_once_in_equal_batches_and_mirrors_it_in_turn():
    pixels = np.zeros((65, 1, 2, 1), np.uint8)
    pixels[:, 0, 0], each = 1, np.arange(65)
    examples = TrainingData([pixels], each, each, LabelSets(65), each, each, each[:0])
    batches = TrainingBatches(examples, Augment(flip=True), 32, 0, range(2))
    assert [len(batches[step][1]) for step in range(len(batches))] == [22, 22, 21] * 2
    seen = [
        (int(target.argmax()), int(image[0, 0, 0]))
        for step in range(6)
        for image, target in zip(batches[step][0]["image"], batches[step][1], strict=True)
    ]
    assert sorted(seen) == [(row, side) for row in range(65) for side in (0, 1)]
    assert len({row for row, _ in seen[:65]}) == 65
