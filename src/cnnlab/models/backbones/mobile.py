"""MobileNetV3 (Howard et al.) and EfficientNet and its V2 (Tan and Le), as timm has them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from keras import layers

from cnnlab.models.backbones.layers import Builder


@dataclass(frozen=True)
class _Inverted:
    """An inverted residual block. `squeeze` is the width of its channel gate, if it has one."""

    kernel: int
    expanded: int
    filters: int
    squeeze: int = 0
    fused: bool = False
    """One full convolution stands for the expansion and the depthwise one."""


@dataclass(frozen=True)
class _Stage:
    stride: int
    activation: str
    blocks: list[_Inverted]


def _stage(stride: int, activation: str, *blocks: tuple[Any, ...]) -> _Stage:
    return _Stage(stride, activation, [_Inverted(*block) for block in blocks])


def _mobile_stages(
    net: Builder, x: Any, stages: list[_Stage], gate: tuple[str, str]
) -> Iterator[Any]:
    for number, stage in enumerate(stages):
        yield x
        for index, block in enumerate(stage.blocks):
            stride = 1 if index else stage.stride
            name = f"blocks.{number}.{index}"
            x = _inverted_block(net, x, name, block, stride, stage.activation, gate)
    yield x


def _inverted_block(
    net: Builder,
    x: Any,
    name: str,
    block: _Inverted,
    stride: int,
    activation: str,
    gate: tuple[str, str],
) -> Any:
    shortcut, expands = x, block.expanded != x.shape[-1]
    norms = (f"{name}.bn{number}" for number in (1, 2, 3))
    if block.fused:
        source = f"{name}.conv_exp" if expands else f"{name}.conv"
        x = net.conv(x, source, next(norms), block.expanded, block.kernel, stride, activation)
    else:
        if expands:
            x = net.conv(x, f"{name}.conv_pw", next(norms), block.expanded, activation=activation)
        x = net.conv(x, f"{name}.conv_dw", next(norms), None, block.kernel, stride, activation)
    if block.squeeze:
        x = _gated(net, x, f"{name}.se", block.squeeze, gate)
    if expands or not block.fused:
        x = net.conv(x, f"{name}.conv_pw{'l' * expands}", next(norms), block.filters)
    keeps_shape = stride == 1 and shortcut.shape[-1] == block.filters
    return net.add(x, shortcut, name) if keeps_shape else x


def _gated(net: Builder, x: Any, name: str, width: int, activations: tuple[str, str]) -> Any:
    prefix = name.replace(".", "_")
    gate = layers.GlobalAveragePooling2D(keepdims=True, **net.spec.named(f"{prefix}_pool"))(x)
    gate = net.conv(gate, f"{name}.conv_reduce", None, width, activation=activations[0])
    gate = net.conv(gate, f"{name}.conv_expand", None, x.shape[-1], activation=activations[1])
    return layers.Multiply(**net.spec.named(f"{prefix}_gate"))([x, gate])


def _mobilenet(
    net: Builder, x: Any, stages: list[_Stage], last: int, embedding: int
) -> Iterator[Any]:
    x = net.conv(x, "conv_stem", "bn1", 16, 3, 2, "hard_silu")
    *earlier, x = _mobile_stages(net, x, stages, ("relu", "hard_sigmoid"))
    yield from earlier
    name = f"blocks.{len(stages)}.0"
    net.after_pool = lambda x: net.conv(x, "conv_head", None, embedding, activation="hard_silu")
    yield net.conv(x, f"{name}.conv", f"{name}.bn1", last, activation="hard_silu")


def _efficientnet(net: Builder, x: Any, width: int, plan: Any, padding: str) -> Iterator[Any]:
    net.strided_padding = padding
    x, stages = net.conv(x, "conv_stem", "bn1", width, 3, 2, "silu"), []
    for stride, kernel, expansion, filters, depth, fused in plan:
        inputs = [width] + [filters] * (depth - 1)
        blocks = [(kernel, n * expansion, filters, 0 if fused else n // 4, fused) for n in inputs]
        stages.append(_stage(stride, "silu", *blocks))
        width = filters
    *earlier, x = _mobile_stages(net, x, stages, ("silu", "sigmoid"))
    yield from earlier
    yield net.conv(x, "conv_head", "bn2", 1280, activation="silu")


# Each stage's stride, kernel, expansion, filters and blocks, and whether they are fused.
_EFFICIENTNET_B0 = (
    *((1, 3, 1, 16, 1, False), (2, 3, 6, 24, 2, False), (2, 5, 6, 40, 2, False)),
    *((2, 3, 6, 80, 3, False), (1, 5, 6, 112, 3, False), (2, 5, 6, 192, 4, False)),
    (1, 3, 6, 320, 1, False),
)
_EFFICIENTNETV2_S = (
    *((1, 3, 1, 24, 2, True), (2, 3, 4, 48, 4, True), (2, 3, 4, 64, 4, True)),
    *((2, 3, 4, 128, 6, False), (1, 3, 6, 160, 9, False), (2, 3, 6, 256, 15, False)),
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

mobilenetv3_small = partial(_mobilenet, stages=_MOBILENET_SMALL, last=576, embedding=1024)
mobilenetv3_large = partial(_mobilenet, stages=_MOBILENET_LARGE, last=960, embedding=1280)
efficientnet_b0 = partial(_efficientnet, width=32, plan=_EFFICIENTNET_B0, padding="equal")
efficientnetv2_s = partial(_efficientnet, width=24, plan=_EFFICIENTNETV2_S, padding="same")
