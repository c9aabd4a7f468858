"""Adds layers that stand for timm's.

Every BatchNorm is folded into the convolution before it. That is what freezing it means, and it
halves the passes over each feature map.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from keras import layers

from cnnlab.models.spec import ModelSpec


@dataclass
class Builder:
    spec: ModelSpec
    after_pool: Callable[[Any], Any] | None = None
    """Adds the layer that some networks have between their last pool and their classifier."""
    strided_padding: str = "equal"
    """Of a strided convolution: `equal` on both sides, as in PyTorch, or one of Keras's kinds."""

    def conv(
        self,
        x: Any,
        source: str,
        norm: str | None,
        filters: int | None,
        kernel: int = 1,
        stride: int = 1,
        activation: str | None = None,
        dense: bool = False,
    ) -> Any:
        """Without `filters`, the convolution is depthwise. A `dense` one is a matrix product."""
        name = source.replace(".", "_")
        padding = self.strided_padding if stride > 1 else "same"
        if padding == "equal" and kernel > 1:
            x = layers.ZeroPadding2D(kernel // 2, **self.spec.named(f"{name}_pad"))(x)
        options = {"strides": stride, "padding": padding.replace("equal", "valid")}
        options |= self.spec.named(name)
        if dense:
            layer = layers.Dense(filters, kernel_initializer="zeros", **self.spec.named(name))
        elif filters is None:
            layer = layers.DepthwiseConv2D(kernel, depthwise_initializer="zeros", **options)
        else:
            layer = layers.Conv2D(filters, kernel, kernel_initializer="zeros", **options)
        layer.timm_names = source, norm
        return self.activate(layer(x), activation, name) if activation else layer(x)

    def layer_norm(self, x: Any, source: str) -> Any:
        layer = layers.LayerNormalization(epsilon=1e-6, **self.spec.named(source.replace(".", "_")))
        layer.timm_names = source, None
        return layer(x)

    def activate(self, x: Any, activation: str, name: str) -> Any:
        function = self.spec.fastest(activation)
        return layers.Activation(function, **self.spec.named(f"{name}_{activation}"))(x)

    def add(self, x: Any, shortcut: Any, block: str) -> Any:
        return layers.Add(**self.spec.named(f"{block.replace('.', '_')}_add"))([x, shortcut])
