"""ConvNeXt (Liu et al.), as timm has it."""

from collections.abc import Iterator
from typing import Any

from cnnlab.models.backbones.layers import Builder

_TINY = (96, 3), (192, 3), (384, 9), (768, 3)


def convnext_tiny(net: Builder, x: Any) -> Iterator[Any]:
    net.strided_padding = "valid"
    net.after_pool = lambda x: net.layer_norm(x, "head.norm")
    x = net.layer_norm(net.conv(x, "stem.0", None, _TINY[0][0], 4, 4), "stem.1")
    yield x
    for number, (width, depth) in enumerate(_TINY):
        if number:
            x = net.layer_norm(x, f"stages.{number}.downsample.0")
            x = net.conv(x, f"stages.{number}.downsample.1", None, width, 2, 2)
        for index in range(depth):
            x = _block(net, x, f"stages.{number}.blocks.{index}", width)
        yield x


def _block(net: Builder, shortcut: Any, name: str, width: int) -> Any:
    x = net.layer_norm(net.conv(shortcut, f"{name}.conv_dw", None, None, 7), f"{name}.norm")
    x = net.conv(x, f"{name}.mlp.fc1", None, 4 * width, activation="gelu", dense=True)
    return net.add(
        net.conv(x, f"{name}.mlp.fc2", f"{name}.gamma", width, dense=True), shortcut, name
    )
