from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf

from cnnlab.models import weights
from cnnlab.models.fast_layers.stand_ins import CheapDropout, FusedBatchNorm
from cnnlab.models.fast_layers.winograd import PooledWinogradConv2D, WinogradConv2D
from cnnlab.models.networks import build_network, restore_network
from cnnlab.models.spec import ModelSpec
from tests.helpers import fashion, preset

PLAN = ModelSpec((28, 28, 1), 10)
IMAGES, LABELS = fashion()[0][:16, :, :, None].astype("f4"), fashion()[1][:16]


def step(network):
    @tf.function
    def run():
        with tf.GradientTape() as tape:
            logits = network(IMAGES, training=True)
            loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)(LABELS, logits)
        trained = {k: v.value for k, v in weights.model_variables(network).items() if v.trainable}
        return logits, tape.gradient(loss, trained)

    return run()


def assert_close(ours, theirs, tolerance):
    assert np.linalg.norm(ours - theirs) <= tolerance * np.linalg.norm(theirs) + 1e-6


@pytest.mark.parametrize(
    "blocks",
    [
        "[{filters: 8, convs: 2, batch_norm: true}, {filters: 8, pool: average}]",
        "[{filters: 64, batch_norm: true}, {filters: 128, convs: 2, batch_norm: true,"
        " residual: true, pool_early: true}]",
    ],
)
@pytest.mark.parametrize("activation", ["relu", "silu"])
def test_outputs_gradients_and_moving_statistics_match_stock_keras(blocks, activation):
    model = preset("cifar10_sgd", f"model.blocks={blocks}", f"model.activation={activation}").model
    fast = build_network(model, replace(PLAN, fast=True, tf_layers=True))
    stock = restore_network(model, PLAN, weights.read(weights.model_variables(fast)))
    kinds, wide = set(map(type, fast.layers)), "128" in blocks
    assert FusedBatchNorm in kinds
    assert (WinogradConv2D in kinds, PooledWinogradConv2D in kinds) == (wide, wide)
    assert all(type(layer).__module__.startswith("keras") for layer in stock.layers)

    (fast_logits, fast_gradients), (stock_logits, stock_gradients) = step(fast), step(stock)

    assert_close(fast_logits, stock_logits, 1e-4)
    for name, gradient in stock_gradients.items():
        if name in fast_gradients:
            assert_close(fast_gradients[name], gradient, 1e-2)
        else:  # A bias that training skips has no gradient in stock Keras either.
            assert np.allclose(gradient, 0, atol=1e-4)
    after = weights.read(weights.model_variables(stock))
    for name, array in weights.read(weights.model_variables(fast)).items():
        assert_close(array, after[name], 1e-5)
    assert_close(fast(IMAGES), stock(IMAGES), 1e-4)


@pytest.mark.parametrize("channels", [5, 8, 20])
@pytest.mark.parametrize(("policy", "tolerance"), [("float32", 1e-5), ("mixed_bfloat16", 1e-2)])
def test_batch_norm_takes_any_width(channels, policy, tolerance):
    values = np.random.default_rng(0).normal(np.arange(channels) / channels, 2, (4, 6, 6, channels))
    layer = FusedBatchNorm(momentum=0.0, dtype=policy)
    mean, variance = values.mean(axis=(0, 1, 2)), values.var(axis=(0, 1, 2))
    for training in (True, False):
        outputs = tf.cast(layer(values.astype("f4"), training=training), "float32").numpy()
        assert_close(outputs, (values - mean) / np.sqrt(variance + layer.epsilon), tolerance)


def test_the_moving_variance_is_not_bessel_corrected():
    values = np.arange(4, dtype="f4").reshape(1, 2, 2, 1)
    layer = FusedBatchNorm(momentum=0.0)
    layer(values, training=True)
    assert layer.moving_variance.numpy() == pytest.approx(values.var())


@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (7, 8), (15, 5), (17, 9)])
def test_winograd_is_a_convolution(shape):
    values = np.random.default_rng(0).normal(size=(3, *shape, 6)).astype("f4")
    layer = WinogradConv2D(5, 3, padding="same")
    assert_close(layer(values), keras.ops.conv(values, layer.kernel, padding="same"), 1e-5)


@pytest.mark.parametrize("shape", [(2, 3), (7, 8), (15, 5), (17, 19)])
def test_pooled_winograd_is_a_convolution_and_a_max_pool(shape):
    values = np.random.default_rng(0).normal(size=(3, *shape, 6)).astype("f4")
    layer = PooledWinogradConv2D(5, 3, padding="same")
    pooled = layer(values)
    expected = keras.ops.max_pool(keras.ops.conv(values, layer.kernel, padding="same"), 2)
    assert pooled.shape == expected.shape == layer.compute_output_shape(values.shape)
    assert_close(pooled, expected, 1e-5)


@pytest.mark.parametrize("kind", [WinogradConv2D, PooledWinogradConv2D])
@pytest.mark.parametrize("shape", [(2, 2), (3, 3), (5, 6), (7, 7), (8, 8)])
def test_winograd_in_bfloat16_is_within_three_percent_of_the_plain_layer(kind, shape):
    values = tf.constant(np.random.default_rng(0).normal(size=(8, *shape, 128)), "float32")
    fast = kind(128, 3, padding="same", dtype="mixed_bfloat16")
    plain = keras.layers.Conv2D(128, 3, padding="same")
    fast(values), plain(values)
    plain.set_weights(fast.get_weights())

    def outputs_and_gradients(layer, pool):
        with tf.GradientTape() as tape:
            tape.watch(values)
            outputs = keras.ops.max_pool(tf.cast(layer(values), "float32"), pool)
            loss = tf.nn.l2_loss(outputs)
        return outputs, *tape.gradient(loss, [values, layer.kernel.value])

    results = zip(
        outputs_and_gradients(fast, 1), outputs_and_gradients(plain, kind.pool), strict=True
    )
    # Rounding can hand a pool's gradient to a close runner-up, so only its outputs compare.
    for ours, theirs in list(results)[: 1 if kind.pool > 1 else None]:
        assert_close(ours.numpy(), theirs.numpy(), 0.03)


@pytest.mark.parametrize(("policy", "used"), [("mixed_bfloat16", True), ("mixed_float16", False)])
def test_winograd_takes_only_small_wide_maps_in_sixteen_bits(policy, used):
    blocks = (
        "[{filters: 128, convs: 2, pool_early: true}, {filters: 128, convs: 2, pool_early: true}]"
    )
    model = preset("cifar10_sgd", f"model.blocks={blocks}").model
    fast = build_network(model, replace(PLAN, fast=True, tf_layers=True, policy=policy))
    chosen = [layer.name for layer in fast.layers if isinstance(layer, WinogradConv2D)]
    assert chosen == ["block2_conv2"] * used


def test_cheap_dropout_drops_its_share_and_keeps_the_mean():
    layer, ones = CheapDropout(0.24, seed=1), np.ones((301, 333), "f4")
    first, second = layer(ones, training=True).numpy(), layer(ones, training=True).numpy()
    assert (first == 0).mean() == pytest.approx(0.24, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert (first != second).any() and (layer(ones).numpy() == 1).all()
