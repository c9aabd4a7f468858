import keras
import numpy as np
import pytest

from cnnlab.models.networks import build_network
from cnnlab.models.spec import ModelSpec
from cnnlab.training.model import TrainingModel
from cnnlab.training.optimizers.building import Rate
from cnnlab.training.skip_easy import Difficulty, SkippingModel
from tests.helpers import fashion, preset


def after_seeing(chances, skipped_share):
    """The network gave each image's true class the given probability."""
    difficulty = Difficulty(len(chances), skipped_share)
    losses = -np.log(chances).astype("f4")
    difficulty.note(*map(keras.ops.convert_to_tensor, (np.arange(len(chances)), losses)))
    return difficulty


def test_half_of_the_kept_images_are_the_first_and_half_the_hardest():
    rng = np.random.default_rng(0)
    chances, rows = rng.uniform(0.5, 1, 500), rng.permutation(500)[:100]
    chosen = np.array(after_seeing(chances, 0.6).choose(rows))
    assert sorted(chosen) == sorted([*range(20), *20 + np.argsort(chances[rows[20:]])[:20]])


def test_a_hopeless_image_counts_no_more_than_a_doubtful_one():
    losses = after_seeing(np.array([0.001, 0.4, 0.9]), 0.5).last_losses.numpy()
    assert losses == pytest.approx(-np.log([0.5, 0.5, 0.9]))


@pytest.mark.parametrize("count", [1, 2, 7])
def test_no_batch_is_emptied(count):
    assert len(Difficulty(10, 0.9).choose(np.arange(count))) == 1


def test_a_step_equals_a_plain_step_on_the_chosen_images():
    images, labels = (array[:40] for array in fashion())
    images, targets = images[..., None], np.eye(10, dtype="f4")[labels]
    weights, rows = np.linspace(0.5, 2, 40, dtype="f4"), np.arange(40, dtype="i4")

    def model(kind, *settings):
        config = preset("quickstart", "model.whiten=false", "data.task=single_label", *settings)
        network = build_network(config.model, ModelSpec((28, 28, 1), 10, (70.0,), (90.0,)))
        return kind(network, config, 40, Rate(config.train, 10), xla=False)

    plain, skipping = model(TrainingModel), model(SkippingModel, "train.skip_easy=0.5")
    skipping.difficulty.last_losses.assign(np.linspace(0, 0.6, 40))
    kept = np.r_[:10, 30:40]
    logs = skipping.train_on_batch({"image": images, "row": rows}, targets, weights)
    assert logs == pytest.approx(
        plain.train_on_batch({"image": images[kept]}, targets[kept], weights[kept]), rel=1e-4
    )
    changed = skipping.difficulty.last_losses.numpy() != np.linspace(0, 0.6, 40, dtype="f4")
    assert list(rows[changed]) == list(kept)
