"""ResNet (He et al.), as timm has it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from keras import layers

from cnnlab.models.backbones.layers import Builder


def _resnet(net: Builder, x: Any, depths: tuple[int, ...], bottleneck: bool) -> Iterator[Any]:
    x = net.conv(x, "conv1", "bn1", 64, 7, 2, "relu")
    x = layers.ZeroPadding2D(1, **net.spec.named("pool_pad"))(x)
    x = layers.MaxPooling2D(3, 2, **net.spec.named("pool"))(x)
    yield x
    for stage, depth in enumerate(depths):
        width = 64 * 2**stage
        for index in range(depth):
            stride = 2 if stage and not index else 1
            convs = [(width, 3, stride), (width, 3, 1)]
            if bottleneck:
                convs = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            x = _residual_block(net, x, f"layer{stage + 1}.{index}", convs, stride)
        yield x


def _residual_block(
    net: Builder, x: Any, name: str, convs: list[tuple[int, int, int]], stride: int
) -> Any:
    shortcut = x
    for number, shape in enumerate(convs, start=1):
        activation = "relu" if number < len(convs) else None
        x = net.conv(x, f"{name}.conv{number}", f"{name}.bn{number}", *shape, activation)
    if stride > 1 or shortcut.shape[-1] != x.shape[-1]:
        sources = f"{name}.downsample.0", f"{name}.downsample.1"
        shortcut = net.conv(shortcut, *sources, x.shape[-1], 1, stride)
    return net.activate(net.add(x, shortcut, name), "relu", name.replace(".", "_"))


resnet18 = partial(_resnet, depths=(2, 2, 2, 2), bottleneck=False)
resnet50 = partial(_resnet, depths=(3, 4, 6, 3), bottleneck=True)
