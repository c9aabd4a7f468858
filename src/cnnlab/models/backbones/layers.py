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

    def conv(
        self,
        x: Any,
        source: str,
        norm: str | None,
        filters: int | None,
        kernel: int = 1,
        stride: int = 1,
        activation: str | None = None,
    ) -> Any:
        """Without `filters`, the convolution is depthwise."""
        name = source.replace(".", "_")
        if stride > 1 and kernel > 1:
            # These weights expect equal padding on both sides; Keras's `same` pads one.
            x = layers.ZeroPadding2D(kernel // 2, **self.spec.named(f"{name}_pad"))(x)
        options = {"strides": stride, "padding": "valid" if stride > 1 else "same"}
        options |= self.spec.named(name)
        if filters is None:
            layer = layers.DepthwiseConv2D(kernel, depthwise_initializer="zeros", **options)
        else:
            layer = layers.Conv2D(filters, kernel, kernel_initializer="zeros", **options)
        layer.timm_names = source, norm
        return self.activate(layer(x), activation, name) if activation else layer(x)

    def activate(self, x: Any, activation: str, name: str) -> Any:
        return layers.Activation(activation, **self.spec.named(f"{name}_{activation}"))(x)

    def add(self, x: Any, shortcut: Any, block: str) -> Any:
        return layers.Add(**self.spec.named(f"{block.replace('.', '_')}_add"))([x, shortcut])
