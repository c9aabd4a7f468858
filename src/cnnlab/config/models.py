"""The `model` section."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from cnnlab.config.backbones import BACKBONES
from cnnlab.config.section import Count, Keyword, NonNegative, Section, Share, Width, tagged

Padding = Annotated[Literal["same", "valid"], Keyword]


class Block(Section):
    filters: Width
    """Channels of each convolution."""
    convs: int = Field(default=1, ge=1, le=64)
    """Convolutions in the block, each followed by the activation."""
    kernel: int = Field(default=3, ge=1, le=31)
    """Side of the convolution kernels."""
    padding: Padding = "same"
    """`same` keeps the size of the feature map; `valid` shrinks it."""
    batch_norm: bool = False
    """BatchNorm between each convolution and its activation."""
    residual: bool = False
    """Add the block's input before its last activation, through a 1x1 convolution if need be."""
    pool: Annotated[Literal["max", "average"] | None, Keyword] = "max"
    """A 2x2 pool after the convolutions."""
    pool_early: bool = False
    """Pool straight after the first convolution, so that the rest has a quarter of the work."""
    pool_padding: Padding = "valid"
    """`same` keeps the last row and column of an odd-sized feature map."""
    dropout: Share = 0.0
    """Dropout at the end of the block."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.residual and self.padding == "valid":
            raise ValueError("a residual block needs padding: same")
        if self.pool_early and self.pool is None:
            raise ValueError("pool_early has no effect without a pool")
        return self


class Dense(Section):
    units: Width
    """Width of the layer, which is followed by the activation."""
    batch_norm: bool = False
    """BatchNorm before the activation."""
    dropout: Share = 0.0
    """Dropout after the activation."""
    l2: NonNegative = 0.0
    """L2 penalty on the layer's weights."""


class Head(Section):
    pooling: Annotated[Literal["flatten", "average", "max"], Keyword] = "flatten"
    """How the last feature map becomes a vector."""
    dropout: Share = 0.0
    """Dropout on that vector."""
    dense: tuple[Dense, ...] = ()
    """Hidden layers before the output layer."""
    l2: NonNegative = 0.0
    """L2 penalty on the output layer's weights."""


StartFrom = Annotated[
    Path | None,
    Field(
        description="A run whose weights to begin with. Classes that it does not know start afresh."
    ),
]


class BlockModel(Section):
    name: Literal["blocks"] = "blocks"
    """A network built from blocks and trained from scratch."""
    standardize: bool = False
    """Give each channel mean 0 and deviation 1. Otherwise pixels are scaled to 0..1."""
    init: Annotated[Literal["glorot", "he", "torch", "identity"], Keyword] = "glorot"
    """First weights: Glorot-uniform; He-normal convolutions; uniform within 1/sqrt(fan-in); or
    that, with each convolution's first filters passing their input through."""
    activation: Annotated[Literal["relu", "silu"], Keyword] = "relu"
    """The activation in the blocks and the head. SiLU is slower, but often more accurate."""
    whiten: bool = False
    """Start with a frozen 2x2 convolution that decorrelates the image's patches."""
    blocks: tuple[Block, ...] = Field(min_length=1)
    """The convolutional blocks, in order."""
    head: Head = Head()
    """The classifier after the blocks."""
    mirror_views: bool = False
    """The exported model averages each image's logits with its mirror image's."""
    start_from: StartFrom = None


class PretrainedModel(Section):
    name: Literal[*BACKBONES]  # type: ignore[valid-type]
    """A network trained on ImageNet, with a new output layer."""
    weights: Path | None = None
    """A local copy of timm's `model.safetensors`, in place of the download."""
    dropout: Share = 0.2
    """Dropout before the output layer."""
    unfreeze: int = Field(default=0, ge=0, le=4)
    """How many of the last stages train too. With 0, only the output layer trains."""
    unfreeze_rate: float = Field(default=0.1, gt=0, le=1)
    """Learning rate of those stages, as a share of `train.learning_rate`."""
    head_epochs: Count = 10
    """Epochs for the output layer alone, before any stage is unfrozen."""
    max_pool: bool = False
    """The output layer also reads the earlier stages' maxima, which show small defects."""
    start_from: StartFrom = None


class CustomModel(Section):
    name: Literal["custom"]
    """Your own Keras network."""
    builder: str = Field(pattern=r"^[\w.]+:\w+$")
    """`module:function`. The function takes the images, scaled to 0..1, and the number of classes,
    and returns logits. The module is installed, or lies in the working folder."""
    start_from: StartFrom = None


Model = Annotated[
    BlockModel | PretrainedModel | CustomModel, Field(discriminator="name"), tagged("blocks")
]
