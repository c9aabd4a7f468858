"""The `train` section."""

from collections.abc import Sequence
from math import ceil
from typing import Annotated, Literal

from pydantic import Field, field_validator

from cnnlab.config.section import Count, Keyword, NonNegative, Section, Share, tagged


class Adam(Section):
    name: Literal["adam"] = "adam"
    """Adam."""
    beta1: Share = 0.9
    """Decay of the gradient's running mean."""
    beta2: Share = 0.999
    """Decay of the squared gradient's running mean."""


class AdamW(Adam):
    name: Literal["adamw"] = "adamw"  # type: ignore[assignment]
    """Adam with decoupled weight decay."""
    weight_decay: NonNegative = 0.01
    """Each step shrinks the kernels by this times the learning rate."""


class Sgd(Section):
    name: Literal["sgd"] = "sgd"
    """Stochastic gradient descent."""
    momentum: Share = 0.0
    """Momentum; 0 is plain SGD."""
    nesterov: bool = False
    """Use Nesterov's form of momentum."""
    weight_decay: NonNegative = 0.0
    """Each step shrinks the kernels by this times the learning rate."""


class Muon(Section):
    name: Literal["muon"] = "muon"
    """Muon for convolution kernels, which wants a learning rate near 0.1; Adam for the rest."""
    momentum: Share = 0.6
    """Nesterov momentum of the kernels."""
    bias_rate: float = Field(default=0.3, gt=0)
    """Learning rate of BatchNorm's shifts, as a share of `train.learning_rate`."""
    dense_rate: float = Field(default=0.03, gt=0)
    """Learning rate of all other weights, as a share of `train.learning_rate`."""


class Ridge(Section):
    name: Literal["ridge"] = "ridge"
    """Solve for the output layer of a frozen pretrained network in one step, by ridge regression.
    It needs `epochs: 1`, and uses no augmentation, dropout, rate or batches."""
    penalty: float | None = Field(default=None, ge=1e-3)
    """The L2 penalty. Otherwise the one that best predicts each training image from the others."""


class Constant(Section):
    name: Literal["constant"] = "constant"
    """The same rate throughout."""


class Decay(Section):
    name: Literal["cosine", "linear"]
    """A rate that falls over the whole run, along a half cosine or a straight line."""
    warmup: Share = 0.0
    """Share of the run over which the rate first rises from zero."""
    final: Share = 0.0
    """The last rate, as a share of `train.learning_rate`."""


class EarlyStopping(Section):
    patience: Count = 10
    """Stop after this many epochs without a better `train.monitor`."""


class Plateau(Section):
    factor: float = Field(default=0.3, gt=0, lt=1)
    """Each plateau multiplies the scheduled rate by this."""
    patience: Count = 5
    """Epochs without a lower validation loss that make a plateau."""
    floor: NonNegative = 1e-7
    """Plateaus never cut the rate below this; the schedule still may."""


class Grid(Section):
    rows: int = Field(default=4, ge=1, le=20)
    """Rows of pictures."""
    columns: int = Field(default=6, ge=1, le=20)
    """Columns of pictures."""
    start: int | None = Field(default=None, ge=0)
    """Show test images in order from this one. Otherwise a seeded random choice."""


Optimizer = Annotated[
    Adam | AdamW | Sgd | Muon | Ridge, Field(discriminator="name"), tagged("adam")
]
Schedule = Annotated[Constant | Decay, Field(discriminator="name"), tagged("constant")]
Monitor = Literal["auto", "val_accuracy", "val_balanced_accuracy", "val_loss"]


class Train(Section):
    epochs: Count = 10
    """Passes over the training images."""
    batch_size: Count = 128
    """The largest batch. An epoch is cut into batches of equal size, give or take one image."""
    learning_rate: float = Field(default=1e-3, gt=0)
    """The peak learning rate."""
    optimizer: Optimizer = Adam()
    """The update rule."""
    schedule: Schedule = Constant()
    """How the learning rate changes."""
    scales: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field(default=(1.0,), min_length=1)
    """Cuts the epochs into equal parts, and shrinks the training pictures of each by its factor.
    `[0.75, 1]` trains the first half at about half the cost. The last factor must be 1."""
    label_smoothing: Share = 0.0
    """Share of each label that is spread over all classes."""
    skip_easy: float = Field(default=0.0, ge=0, le=0.9)
    """Share of each batch that is left out, mostly images that the network last found easy. The
    training loss and accuracy are then those of the rest. It makes wrong labels weigh more."""
    class_weights: Annotated[Literal["auto", "balanced", "none"], Keyword] = "auto"
    """`balanced` makes each class count equally in the loss; `auto` does so on unbalanced data."""
    monitor: Annotated[Monitor, Keyword] = "auto"
    """Picks the best epoch and drives early stopping; ties go to the lower loss. `auto` is
    `val_accuracy`, or `val_balanced_accuracy` with class weights."""
    early_stopping: EarlyStopping | None = None
    """Stop when validation no longer improves."""
    plateau: Plateau | None = None
    """Lower the rate when the validation loss stalls."""
    tensorboard: bool = False
    """Log each epoch to the run's `tensorboard` folder. Needs the `tensorboard` extra."""
    grid: Grid = Grid()
    """The pictures in `predictions.png` and `samples.png`."""

    @field_validator("scales")
    @classmethod
    def _ends_at_full_size(cls, scales: tuple[float, ...]) -> tuple[float, ...]:
        if scales[-1] != 1:
            raise ValueError("the last factor must be 1, the size that the model is used at")
        return scales

    def scale_in(self, epoch: int) -> float:
        """Epochs count from 0, and the last one has the full size."""
        return self.scales[ceil((epoch + 1) * len(self.scales) / self.epochs) - 1]


def scaled(sides: Sequence[int], scale: float) -> list[int]:
    return [max(round(side * scale), 1) for side in sides]
