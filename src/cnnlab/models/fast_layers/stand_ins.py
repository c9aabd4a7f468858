"""Faster stand-ins for stock layers. They hold the same weights and are used only in training."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

_compiled = tf.function(jit_compile=True, autograph=False)


class FusedBatchNorm(keras.layers.BatchNormalization):  # type: ignore[misc]
    """One oneDNN or cuDNN kernel, in place of Keras's dozen passes over the feature map."""

    def call(self, inputs: Any, training: bool = False) -> Any:
        training = bool(training and self.trainable)
        images, channels = tf.cast(inputs, self.compute_dtype), inputs.shape[-1]
        # oneDNN's fast kernel wants whole vectors of channels, and its other is ten times slower.
        spare = -channels % (32 // images.dtype.size)
        widen = np.eye(channels, channels + spare, dtype=np.float32)
        scale, offset, mean, variance = (
            tf.pad(weight.value, [(0, spare)]) if spare else weight.value
            for weight in (self.gamma, self.beta, self.moving_mean, self.moving_variance)
        )
        outputs, mean, variance, *_ = tf.raw_ops.FusedBatchNormV3(
            x=_mixed(images, widen) if spare else images,
            scale=scale,
            offset=offset,
            mean=[] if training else mean,
            variance=[] if training else variance,
            epsilon=self.epsilon,
            is_training=training,
        )
        if training:
            # The kernel's variance is Bessel-corrected, and Keras's is not.
            count = tf.cast(tf.reduce_prod(tf.shape(images)[:-1]), tf.float32)
            self._follow(self.moving_mean, mean[:channels])
            self._follow(self.moving_variance, variance[:channels] * (count - 1) / count)
        return _mixed(outputs, widen.T) if spare else outputs

    def _follow(self, average: Any, value: Any) -> None:
        average.assign(average.value * self.momentum + value * (1 - self.momentum))


def _mixed(images: Any, matrix: Any) -> Any:
    """Mix the channels. To add or drop some, this is faster than `pad` or a slice."""
    return tf.tensordot(images, tf.cast(matrix, images.dtype), 1)


class CheapDropout(keras.layers.Dropout):  # type: ignore[misc]
    """Spends 16 random bits on a unit where Keras draws a float, and multiplies by the mask."""

    def call(self, inputs: Any, training: bool = False) -> Any:
        if not training:
            return inputs
        count = tf.size(inputs)
        words = tf.random.stateless_uniform(
            [(count + 1) // 2],
            tf.cast(self.seed_generator.next(), tf.int32),
            minval=None,
            maxval=None,
            dtype=tf.int32,
        )
        draws = tf.reshape(tf.bitcast(words, tf.int16), [-1])[:count]
        kept = tf.reshape(draws >= int(self.rate * 2**16) - 2**15, tf.shape(inputs))
        return inputs * (tf.cast(kept, inputs.dtype) * (1 / (1 - self.rate)))


@keras.saving.register_keras_serializable("cnnlab")  # type: ignore[untyped-decorator]
def compiled_silu(inputs: Any) -> Any:
    """One pass over the feature map, and one for the gradient. XLA is fast only at such steps."""
    return tf.custom_gradient(lambda x: (_silu(x), lambda above: _silu_gradient(x, above)))(inputs)


@_compiled  # type: ignore[untyped-decorator]
def _silu(x: Any) -> Any:
    wide = tf.cast(x, tf.float32)
    return tf.cast(wide * tf.sigmoid(wide), x.dtype)


@_compiled  # type: ignore[untyped-decorator]
def _silu_gradient(x: Any, above: Any) -> Any:
    wide = tf.cast(x, tf.float32)
    gate = tf.sigmoid(wide)
    return tf.cast(tf.cast(above, tf.float32) * gate * (1 + wide * (1 - gate)), x.dtype)


@keras.saving.register_keras_serializable("cnnlab")  # type: ignore[untyped-decorator]
def fused_gelu(inputs: Any) -> Any:
    """In the form that oneDNN merges into a matrix product. TensorFlow's own uses a slow erfc."""
    return 0.5 * inputs * (1 + tf.math.erf(inputs * 0.7071067811865476))


STAND_INS = {
    "gelu": fused_gelu,
    keras.layers.BatchNormalization: FusedBatchNorm,
    keras.layers.Dropout: CheapDropout,
    keras.activations.silu: compiled_silu,
}
