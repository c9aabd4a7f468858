"""What a builder needs to know."""

import zlib
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from cnnlab.config.models import Block
from cnnlab.models.fast_layers import winograd


@dataclass(frozen=True)
class ModelSpec:
    """By default, the network as it ships: stock layers in float32."""

    shape: tuple[int, int, int]
    classes: int
    pixel_mean: tuple[float, ...] = (0.0,)
    pixel_deviation: tuple[float, ...] = (255.0,)
    seed: int = 0
    fast: bool = False
    """Skip work that changes no result."""
    tf_layers: bool = False
    """Use the stand-ins for TensorFlow on a CPU."""
    policy: str = "float32"
    batch_norm_momentum: float = 0.9
    architecture: str | None = None

    def seed_for(self, name: str) -> int:
        """Each layer has its own stream, so nothing depends on Keras's global seed."""
        return zlib.crc32(f"{self.seed}/{name}".encode()) >> 1

    def named(self, name: str) -> dict[str, str]:
        return {"name": name, "dtype": self.policy}

    def scaled_input(self) -> tuple[Any, Any]:
        image = keras.Input(self.shape, name="image")
        scale = 1 / np.array(self.pixel_deviation)
        offset = -np.array(self.pixel_mean) * scale
        scaling = keras.layers.Rescaling(
            scale.squeeze().tolist(), offset.squeeze().tolist(), name="scale", dtype="float32"
        )
        return image, scaling(image)

    def dropout(self, x: Any, rate: float, name: str) -> Any:
        if not rate:
            return x
        return self.fastest(keras.layers.Dropout)(
            rate, seed=self.seed_for(name), **self.named(name)
        )(x)

    def fastest(self, stock: Any) -> Any:
        if not self.tf_layers:
            return stock
        from cnnlab.models.fast_layers.stand_ins import STAND_INS

        return STAND_INS.get(stock, stock)

    def faster_conv(self, x: Any, block: Block, kernel: int, pooled: bool = False) -> Any:
        """Return a faster class for this convolution (and the pool after it), if there is one."""
        suited = self.tf_layers and (kernel, block.padding) == (3, "same")
        if not suited or (pooled and (block.pool, block.pool_padding) != ("max", "valid")):
            return None
        layer = winograd.PooledWinogradConv2D if pooled else winograd.WinogradConv2D
        dtype = self.policy.removeprefix("mixed_")
        return layer if winograd.pays(x.shape[1:], block.filters, layer.pool, dtype) else None
