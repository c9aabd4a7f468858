"""ResNet (He et al.), MobileNetV3 (Howard et al.) and EfficientNet (Tan and Le), as timm has them.

Every BatchNorm is folded into the convolution before it. That is what freezing it means, and it
halves the passes over each feature map.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from keras import layers

from cnnlab.models.blueprint import Blueprint


@dataclass
class Backbone:
    """Adds layers, and notes which of timm's convolution and BatchNorm each one stands for."""

    plan: Blueprint
    sources: dict[str, tuple[str, str | None]] = field(default_factory=dict)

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
        self.sources[name] = source, norm
        if stride > 1 and kernel > 1:
            # These weights expect equal padding on both sides; Keras's `same` pads one.
            x = layers.ZeroPadding2D(kernel // 2, **self.plan.named(f"{name}_pad"))(x)
        options = {"strides": stride, "padding": "valid" if stride > 1 else "same"}
        options |= self.plan.named(name)
        if filters is None:
            x = layers.DepthwiseConv2D(kernel, depthwise_initializer="zeros", **options)(x)
        else:
            x = layers.Conv2D(filters, kernel, kernel_initializer="zeros", **options)(x)
        return self.activate(x, activation, name) if activation else x

    def activate(self, x: Any, activation: str, name: str) -> Any:
        return layers.Activation(activation, **self.plan.named(f"{name}_{activation}"))(x)

    def add(self, x: Any, shortcut: Any, block: str) -> Any:
        return layers.Add(**self.plan.named(f"{block.replace('.', '_')}_add"))([x, shortcut])


def _resnet(net: Backbone, x: Any, depths: tuple[int, ...], bottleneck: bool) -> Iterator[Any]:
    x = net.conv(x, "conv1", "bn1", 64, 7, 2, "relu")
    x = layers.ZeroPadding2D(1, **net.plan.named("pool_pad"))(x)
    x = layers.MaxPooling2D(3, 2, **net.plan.named("pool"))(x)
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
    net: Backbone, x: Any, name: str, convs: list[tuple[int, int, int]], stride: int
) -> Any:
    shortcut = x
    for number, shape in enumerate(convs, start=1):
        activation = "relu" if number < len(convs) else None
        x = net.conv(x, f"{name}.conv{number}", f"{name}.bn{number}", *shape, activation)
    if stride > 1 or shortcut.shape[-1] != x.shape[-1]:
        sources = f"{name}.downsample.0", f"{name}.downsample.1"
        shortcut = net.conv(shortcut, *sources, x.shape[-1], 1, stride)
    return net.activate(net.add(x, shortcut, name), "relu", name.replace(".", "_"))


@dataclass(frozen=True)
class _Inverted:
    """An inverted residual block. `squeeze` is the width of its channel gate, if it has one."""

    kernel: int
    expanded: int
    filters: int
    squeeze: int = 0


@dataclass(frozen=True)
class _Stage:
    stride: int
    activation: str
    blocks: list[_Inverted]


def _stage(stride: int, activation: str, *blocks: tuple[int, ...]) -> _Stage:
    return _Stage(stride, activation, [_Inverted(*block) for block in blocks])


def _mobile_stages(
    net: Backbone, x: Any, stages: list[_Stage], gate: tuple[str, str]
) -> Iterator[Any]:
    for number, stage in enumerate(stages):
        yield x
        for index, block in enumerate(stage.blocks):
            stride = 1 if index else stage.stride
            name = f"blocks.{number}.{index}"
            x = _inverted_block(net, x, name, block, stride, stage.activation, gate)
    yield x


def _inverted_block(
    net: Backbone,
    x: Any,
    name: str,
    block: _Inverted,
    stride: int,
    activation: str,
    gate: tuple[str, str],
) -> Any:
    shortcut, expands = x, block.expanded != x.shape[-1]
    norms = (f"{name}.bn{number}" for number in (1, 2, 3))
    if expands:
        x = net.conv(x, f"{name}.conv_pw", next(norms), block.expanded, activation=activation)
    x = net.conv(x, f"{name}.conv_dw", next(norms), None, block.kernel, stride, activation)
    if block.squeeze:
        x = _gated(net, x, f"{name}.se", block.squeeze, gate)
    x = net.conv(x, f"{name}.conv_pw{'l' * expands}", next(norms), block.filters)
    keeps_shape = stride == 1 and shortcut.shape[-1] == block.filters
    return net.add(x, shortcut, name) if keeps_shape else x


def _gated(net: Backbone, x: Any, name: str, width: int, activations: tuple[str, str]) -> Any:
    prefix = name.replace(".", "_")
    gate = layers.GlobalAveragePooling2D(keepdims=True, **net.plan.named(f"{prefix}_pool"))(x)
    gate = net.conv(gate, f"{name}.conv_reduce", None, width, activation=activations[0])
    gate = net.conv(gate, f"{name}.conv_expand", None, x.shape[-1], activation=activations[1])
    return layers.Multiply(**net.plan.named(f"{prefix}_gate"))([x, gate])


def _mobilenet(net: Backbone, x: Any, stages: list[_Stage], last: int) -> Iterator[Any]:
    x = net.conv(x, "conv_stem", "bn1", 16, 3, 2, "hard_silu")
    *earlier, x = _mobile_stages(net, x, stages, ("relu", "hard_sigmoid"))
    yield from earlier
    name = f"blocks.{len(stages)}.0"
    yield net.conv(x, f"{name}.conv", f"{name}.bn1", last, activation="hard_silu")


def _efficientnet_b0(net: Backbone, x: Any) -> Iterator[Any]:
    stages, width = [], 32
    for number, (stride, kernel, filters, depth) in enumerate(_EFFICIENTNET_B0):
        inputs = [width] + [filters] * (depth - 1)
        blocks = [(kernel, wide * (6 if number else 1), filters, wide // 4) for wide in inputs]
        stages.append(_stage(stride, "silu", *blocks))
        width = filters
    x = net.conv(x, "conv_stem", "bn1", 32, 3, 2, "silu")
    *earlier, x = _mobile_stages(net, x, stages, ("silu", "sigmoid"))
    yield from earlier
    yield net.conv(x, "conv_head", "bn2", 1280, activation="silu")


# Stride, kernel, filters and blocks of each stage.
_EFFICIENTNET_B0 = (
    *((1, 3, 16, 1), (2, 3, 24, 2), (2, 5, 40, 2), (2, 3, 80, 3)),
    *((1, 5, 112, 3), (2, 5, 192, 4), (1, 3, 320, 1)),
)
_MOBILENET_SMALL = [
    _stage(2, "relu", (3, 16, 16, 8)),
    _stage(2, "relu", (3, 72, 24), (3, 88, 24)),
    _stage(2, "hard_silu", (5, 96, 40, 24), (5, 240, 40, 64), (5, 240, 40, 64)),
    _stage(1, "hard_silu", (5, 120, 48, 32), (5, 144, 48, 40)),
    _stage(2, "hard_silu", (5, 288, 96, 72), (5, 576, 96, 144), (5, 576, 96, 144)),
]
_MOBILENET_LARGE = [
    _stage(1, "relu", (3, 16, 16)),
    _stage(2, "relu", (3, 64, 24), (3, 72, 24)),
    _stage(2, "relu", (5, 72, 40, 24), (5, 120, 40, 32), (5, 120, 40, 32)),
    _stage(2, "hard_silu", (3, 240, 80), (3, 200, 80), (3, 184, 80), (3, 184, 80)),
    _stage(1, "hard_silu", (3, 480, 112, 120), (3, 672, 112, 168)),
    _stage(2, "hard_silu", (5, 672, 160, 168), (5, 960, 160, 240), (5, 960, 160, 240)),
]

# Each yields the input of every stage, and then the last feature map.
BACKBONES: dict[str, Callable[[Backbone, Any], Iterator[Any]]] = {
    "resnet18": partial(_resnet, depths=(2, 2, 2, 2), bottleneck=False),
    "resnet50": partial(_resnet, depths=(3, 4, 6, 3), bottleneck=True),
    "mobilenetv3_small": partial(_mobilenet, stages=_MOBILENET_SMALL, last=576),
    "mobilenetv3_large": partial(_mobilenet, stages=_MOBILENET_LARGE, last=960),
    "efficientnet_b0": _efficientnet_b0,
}
