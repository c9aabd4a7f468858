"""Networks of conv-BatchNorm-activation-pool-dropout blocks and a dense head."""

from dataclasses import dataclass
from typing import Any

import keras
from keras import initializers, layers

from cnnlab.config.models import Block, BlockModel, Head
from cnnlab.models.first_weights import STEM, start_as_identity, stem_width
from cnnlab.models.spec import ModelSpec

_POOLS = {"max": layers.MaxPooling2D, "average": layers.AveragePooling2D}
_TO_VECTOR = {
    "flatten": layers.Flatten,
    "average": layers.GlobalAveragePooling2D,
    "max": layers.GlobalMaxPooling2D,
}


def build_blocks(model: BlockModel, spec: ModelSpec) -> keras.Model:
    builder = _Builder(spec, model.init, model.activation)
    image, x = spec.scaled_input()
    if model.whiten:
        x = builder.stem(x)
    for number, block in enumerate(model.blocks, start=1):
        x = builder.block(x, block, f"block{number}")
    return keras.Model(image, builder.head(x, model.head), name="network")


@dataclass(frozen=True)
class _Builder:
    spec: ModelSpec
    init: str
    activation: str

    def stem(self, x: Any) -> Any:
        options = {"use_bias": False, "trainable": False, "kernel_initializer": "zeros"}
        # Its filters take small differences of large values, which 16 bits would round away.
        x = layers.Conv2D(stem_width(x.shape[-1]), 2, **options, name=STEM, dtype="float32")(x)
        return layers.Activation("relu", **self.spec.named("stem_relu"))(x)

    def block(self, x: Any, block: Block, name: str) -> Any:
        shortcut = x
        for number in range(1, block.convs + 1):
            if block.pool_early and number == 1:
                x = self._conv_and_pool(x, block, name)
            else:
                x = self._conv(x, block, block.kernel, f"{name}_conv{number}")
            x = self._batch_norm(x, f"{name}_norm{number}") if block.batch_norm else x
            if number < block.convs:
                x = self._activate(x, name, number)
        if block.residual:
            shortcut = self._shortcut(shortcut, block, f"{name}_shortcut")
            x = layers.Add(**self.spec.named(f"{name}_add"))([x, shortcut])
        if block.pool_early:
            x = self._activate(x, name, block.convs)
        elif self.spec.fast and (block.pool, self.activation) == ("max", "relu"):
            # ReLU and max-pool commute, and this order has a quarter of the ReLU's work.
            x = self._activate(self._pool(x, block, name), name, block.convs)
        else:
            x = self._pool(self._activate(x, name, block.convs), block, name)
        return self.spec.dropout(x, block.dropout, f"{name}_dropout")

    def head(self, x: Any, head: Head) -> Any:
        x = _TO_VECTOR[head.pooling](**self.spec.named(f"head_{head.pooling}"))(x)
        x = self.spec.dropout(x, head.dropout, "head_dropout")
        for number, dense in enumerate(head.dense, start=1):
            name = f"dense{number}"
            x = self._dense(x, dense.units, dense.l2, **self.spec.named(name))
            if dense.batch_norm:
                x = self._batch_norm(x, f"{name}_norm")
            x = self.spec.dropout(self._activate(x, name), dense.dropout, f"{name}_dropout")
        return self._dense(x, self.spec.classes, head.l2, name="logits", dtype="float32")

    def _shortcut(self, x: Any, block: Block, name: str) -> Any:
        x = self._pool(x, block, name) if block.pool_early else x
        if x.shape[-1] == block.filters:
            return x
        x = self._conv(x, block, 1, f"{name}_conv")
        return self._batch_norm(x, f"{name}_norm") if block.batch_norm else x

    def _conv_and_pool(self, x: Any, block: Block, name: str) -> Any:
        if both := self.spec.faster_conv(x, block, block.kernel, pooled=True):
            return self._conv(x, block, block.kernel, f"{name}_conv1", both)
        return self._pool(self._conv(x, block, block.kernel, f"{name}_conv1"), block, name)

    def _conv(self, x: Any, block: Block, kernel: int, name: str, layer: Any = None) -> Any:
        start = self._initializers(name, fan_in=x.shape[-1] * kernel**2)
        if self.init == "he":
            start["kernel_initializer"] = initializers.HeNormal(self.spec.seed_for(name))
        if block.batch_norm:
            # BatchNorm cancels a bias, so it has no gradient: it stays zero, and training skips it.
            start |= {"bias_initializer": "zeros", "use_bias": not self.spec.fast}
        layer = layer or self.spec.faster_conv(x, block, kernel) or layers.Conv2D
        conv = layer(block.filters, kernel, padding=block.padding, **start, **self.spec.named(name))
        x = conv(x)
        if self.init == "identity":
            start_as_identity(conv.kernel)
        return x

    def _dense(self, x: Any, units: int, l2: float, name: str, dtype: str) -> Any:
        penalty = keras.regularizers.L2(l2) if l2 else None
        start = self._initializers(name, fan_in=x.shape[-1])
        return layers.Dense(units, kernel_regularizer=penalty, name=name, dtype=dtype, **start)(x)

    def _batch_norm(self, x: Any, name: str) -> Any:
        stock = layers.BatchNormalization
        layer = self.spec.fastest(stock) if len(x.shape) == 4 else stock
        return layer(momentum=self.spec.batch_norm_momentum, **self.spec.named(name))(x)

    def _pool(self, x: Any, block: Block, name: str) -> Any:
        if block.pool is None:
            return x
        pool = _POOLS[block.pool](2, padding=block.pool_padding, **self.spec.named(f"{name}_pool"))
        return pool(x)

    def _activate(self, x: Any, owner: str, number: int | str = "") -> Any:
        name = f"{owner}_{self.activation}{number}"
        function = self.spec.fastest(keras.activations.get(self.activation))
        return layers.Activation(function, **self.spec.named(name))(x)

    def _initializers(self, name: str, fan_in: int) -> dict[str, Any]:
        seed = self.spec.seed_for(name)
        if self.init in ("glorot", "he"):
            return {"kernel_initializer": initializers.GlorotUniform(seed)}
        bound = fan_in**-0.5
        bias = initializers.RandomUniform(-bound, bound, seed + 1)
        return {
            "kernel_initializer": initializers.RandomUniform(-bound, bound, seed),
            "bias_initializer": "zeros" if self.init == "identity" else bias,
        }
