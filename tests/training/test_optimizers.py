import keras
import numpy as np
import pytest

from cnnlab.models.first_weights import STEM, whiten
from cnnlab.models.networks import build_network
from cnnlab.models.spec import ModelSpec
from cnnlab.training.optimizers.building import Rate, build_optimizer
from cnnlab.training.optimizers.muon import Muon
from tests.helpers import fashion, preset


def test_the_cosine_spans_the_run_as_keras_s_does():
    rate = Rate(preset("cifar10_improved").train, 35_200)
    theirs = keras.optimizers.schedules.CosineDecay(1e-3, 35_200, alpha=1e-6)
    for step in (0, 1000, 17_600, 30_000):
        assert float(rate(step)) == pytest.approx(float(theirs(step)), rel=1e-4)


def test_warm_up_rises_and_linear_falls():
    rate = Rate(preset("mnist_cnn", "train.schedule={name: linear, warmup: 0.1}").train, 100)
    assert [float(rate(s)) for s in (0, 10, 55)] == pytest.approx([1e-3 / 11, 1e-3, 5e-4])


def test_the_floor_limits_the_plateau_but_not_the_schedule():
    train = preset("cifar10_improved").train
    assert float(Rate(train, 1000, 0.3)(500)) == pytest.approx(0.3 * 5e-4, rel=1e-3)
    assert float(Rate(train, 1000, 1e-9)(500)) == pytest.approx(1e-7)
    assert float(Rate(train, 1000, 0.3)(999)) == float(Rate(train, 1000)(999)) < 1e-7


def test_weight_decay_shrinks_kernels_only():
    config = preset("mnist_cnn", "train.optimizer={name: adamw, weight_decay: 100}")
    variables = [keras.Variable(np.ones((2, 2), "f4")), keras.Variable(np.ones(2, "f4"))]
    optimizer = build_optimizer(config, Rate(config.train, 10), variables)
    optimizer.apply([keras.ops.zeros(v.shape) for v in variables], variables)
    assert [v.numpy().mean() for v in variables] == pytest.approx([0.9, 1])


@pytest.mark.parametrize("shape", [(3, 3, 8, 16), (1, 1, 4, 16)])
def test_muon_steps_along_the_gradients_singular_vectors(shape):
    start, gradient = np.random.default_rng(0).normal(size=(2, *shape)).astype("f4")
    kernel = keras.Variable(start)
    Muon(0.1, momentum=0.6).apply([keras.ops.convert_to_tensor(gradient)], [kernel])
    left, values, right = np.linalg.svd(gradient.reshape(-1, 16), full_matrices=False)
    values /= np.linalg.norm(values)
    for _ in range(3):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    expected = start * 4 / np.linalg.norm(start) - 0.1 * (left * values @ right).reshape(shape)
    assert np.allclose(kernel.numpy(), expected, atol=1e-4)


def test_the_stem_whitens_and_convolutions_start_as_the_identity():
    images = fashion()[0][:500, :, :, None]
    network = build_network(
        preset("quickstart").model, ModelSpec((28, 28, 1), 10, (70.0,), (90.0,))
    )
    whiten(network, images, np.arange(500))
    outputs = [network.get_layer(name).output for name in (STEM, "block1_conv1")]
    stem, conv = keras.Model(network.input, outputs).predict_on_batch(images)
    patches = stem.reshape(-1, 8)[:, :4].astype(float)
    assert np.allclose(patches.T @ patches / len(patches), np.eye(4), atol=0.02)
    assert np.allclose(conv[..., :8], np.maximum(stem, 0), atol=1e-5)


def test_a_colour_stem_keeps_the_eight_strongest_directions():
    images = fashion()[0][:600].reshape(200, 3, 28, 28).transpose(0, 2, 3, 1)
    network = build_network(preset("quickstart").model, ModelSpec((28, 28, 3), 10))
    whiten(network, images, np.arange(200))
    corners = [images[:, y : y + 27, x : x + 27] / 255 for y in (0, 1) for x in (0, 1)]
    patches = np.concatenate(corners, axis=-1).reshape(-1, 12)
    strongest = np.linalg.svd(patches, full_matrices=False)[2][:8]
    filters = network.get_layer(STEM).kernel.numpy().reshape(12, 16)
    assert np.linalg.matrix_rank(filters) == 8
    assert np.allclose(strongest.T @ strongest @ filters, filters, atol=1e-3)
