"""The whole config. Every default is stated here or in the sections that it imports."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from cnnlab.config.columns import Columns
from cnnlab.config.models import BlockModel, Model, PretrainedModel
from cnnlab.config.names import builtin_name
from cnnlab.config.section import Count, Keyword, NonNegative, Section, Share, as_keyword
from cnnlab.config.sweeps import Sweep
from cnnlab.config.training import Train


def _as_pair(size: Any) -> Any:
    if isinstance(size, str) and "x" in size:
        return size.split("x")
    return (size, size) if isinstance(size, str | int) else size


def _check_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"this is not a regular expression ({error})") from None
    return pattern


def _check_folder_name(name: str) -> str:
    if re.search(r'^\.|[<>:"/\\|?*]', name):
        raise ValueError('a name cannot start with a dot or hold any of <>:"/\\|?*')
    return name


def _auto_if_empty(value: Any) -> Any:
    return "auto" if value is None else value


def _empty_if_auto(value: Any) -> Any:
    return None if as_keyword(value) == "auto" else value


def _check_range(limits: tuple[float, float] | None) -> tuple[float, float] | None:
    if limits and limits[0] >= limits[1]:
        raise ValueError("black must be below white")
    return limits


Pattern = Annotated[str, AfterValidator(_check_pattern)]
Range = Annotated[
    tuple[float, float] | None,
    BeforeValidator(_empty_if_auto),
    AfterValidator(_check_range),
]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Side = Annotated[int, Field(ge=1, le=4096)]


class Data(Section):
    source: str = Field(min_length=1)
    """`mnist`, `fashion_mnist`, `cifar10`, `cifar100`, `fashion_sample`, or the path of a folder
    of images, a zip or tar of one, a table of labels, or an `.npz`."""
    path: Path | None = None
    """A local copy of a built-in set, packed or unpacked, in place of the download."""
    validation: Share = 0.1
    """Share of the training images held out for validation, unless the data brings its own.
    0 turns validation off, and the last epoch is the model."""
    test: float = Field(default=0.15, gt=0, lt=1)
    """Share held out for the final score, when the data has no test or validation images."""
    folds: Annotated[int | None, Field(ge=0, le=100), BeforeValidator(_empty_if_auto)] = None
    """Score by cross-validation in this many folds, and then train on all images. 0 is off.
    Otherwise 5, if a frozen pretrained network would have under 300 images to score."""
    split_seed: Seed = 42
    """Decides which images are held out, and which `limit` keeps."""
    limit: Count | None = None
    """A seeded, stratified cap on the images of each split, for smoke runs."""
    size: Annotated[tuple[Side, Side] | None, BeforeValidator(_as_pair)] = None
    """The model's input: one number, or `[height, width]`. Otherwise the data's own size, up to
    64 pixels; 224 for a pretrained model."""
    color: Annotated[Literal["auto", "gray", "rgb"], Keyword] = "auto"
    """The model's channels. `auto` follows the data."""
    fit: Annotated[Literal["stretch", "pad", "crop"], Keyword] = "stretch"
    """How a picture of another shape is brought to the input size. Only `crop` cuts anything."""
    adapt: Annotated[Literal["auto", "none", "digit", "product"], Keyword] = "auto"
    """Bring pictures to the form of MNIST (`digit`) or Fashion-MNIST (`product`). `auto` does so
    for models of those sets."""
    range: Range = None
    """`[black, white]`: the values of 16-bit and float images that become 0 and 255. Otherwise, or
    with `auto`, they are measured on the training images."""
    task: Annotated[Literal["auto", "single_label", "multi_label"], Keyword] = "auto"
    """Whether an image has one class or any number of labels. `auto` follows the data."""
    label: Pattern | None = None
    """A regular expression whose match in the file name (its first bracket, if any) is the
    class."""
    group: Annotated[Pattern, BeforeValidator(_auto_if_empty)] = "auto"
    """Keeps shots of one object on one side of a split. `auto` finds them from pixels, Roboflow's
    names and subject columns. `subfolder`, or a regular expression whose match in the file name
    (its first bracket, if any) names the object, adds to that. `none` turns it off."""
    columns: Columns = Columns()
    """Columns of a CSV whose headers are unusual or ambiguous."""
    corrections: Path | None = None
    """A CSV with the columns `image` and `label`, laid over the source's labels. `yes` in a
    `drop` column leaves an image out. `cnnlab review` makes one."""
    splits: Path | None = None
    """The `splits.csv` of an earlier run, whose images keep their split."""

    @model_validator(mode="after")
    def _path_has_effect(self) -> Self:
        if self.path is not None and builtin_name(self.source) is None:
            raise ValueError("data.path is only for built-in sets. Your own data is data.source")
        if self.folds == 1:
            raise ValueError("data.folds must be 2 or more, or 0 for no cross-validation")
        return self


class Augment(Section):
    flip: bool = False
    """Mirror images left to right: each image in every second epoch, which beats a coin toss."""
    shift: Share = 0.0
    """Largest shift on each axis, as a share of the side."""
    rotation: float = Field(default=0.0, ge=0, le=180)
    """Largest rotation, in degrees."""
    shear: float = Field(default=0.0, ge=0, le=60)
    """Largest shear, in degrees."""
    zoom: Share = 0.0
    """Each axis is scaled by a factor within 1 - zoom and 1 + zoom."""
    fill: Annotated[Literal["nearest", "reflect", "constant"], Keyword] = "nearest"
    """What fills the edges that a move uncovers; `constant` is black."""
    brightness: Share = 0.0
    """Largest change of brightness, as a share of the full range."""
    contrast: Share = 0.0
    """Contrast is scaled by a factor within 1 - contrast and 1 + contrast."""
    cutout: Share = 0.0
    """Side of a grey patch laid on each image, as a share of the image's."""
    mixup: NonNegative = 0.0
    """Blend pairs of images and labels; the alpha of the Beta distribution. 0 is off."""
    cutmix: NonNegative = 0.0
    """Paste a patch of another image, and blend the labels; its alpha. 0 is off."""


class Runtime(Section):
    precision: Annotated[Literal["auto", "float32", "bfloat16", "float16"], Keyword] = "auto"
    """Arithmetic in training. `auto` is 16-bit on a GPU and on a CPU with native bfloat16."""
    threads: int | None = Field(default=None, ge=1, le=1024)
    """CPU threads for training. Otherwise all that this process may use."""
    backend: Annotated[Literal["tensorflow", "jax"], Keyword] = "tensorflow"
    """Keras's backend for training. `jax` needs the `jax` extra."""
    strategy: Annotated[Literal["none", "mirrored", "multi_worker"], Keyword] = "none"
    """Split each batch over this machine's devices, or over the workers in `TF_CONFIG`."""
    devices: int | None = Field(default=None, ge=1, le=64)
    """How many GPUs `mirrored` uses; otherwise all. Without a GPU, how many logical CPUs."""

    @model_validator(mode="after")
    def _settings_have_effect(self) -> Self:
        if self.backend == "jax" and (self.strategy != "none" or self.threads):
            raise ValueError("strategy and threads are only for the tensorflow backend")
        if self.devices and self.strategy != "mirrored":
            raise ValueError("devices has no effect unless strategy is mirrored")
        return self


class Config(Section):
    name: Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_check_folder_name)]
    """Names the run folder. A file that sets none is named after the file."""
    seed: Seed = 42
    """Decides the first weights, order, augmentation and dropout."""
    data: Data
    """The images, and how they become the model's input."""
    model: Model
    """The network."""
    augment: Augment = Augment()
    """Random changes to the training images."""
    train: Train = Train()
    """The optimisation."""
    runtime: Runtime = Runtime()
    """The hardware."""
    sweep: Sweep | None = None
    """What `cnnlab sweep` searches. Other commands pass over it."""

    @model_validator(mode="after")
    def _sections_suit_the_model(self) -> Self:
        if self.train.optimizer.name == "muon" and isinstance(self.model, PretrainedModel):
            raise ValueError("muon rescales kernels, which ruins pretrained ones. Use adamw")
        any_size = isinstance(self.model, BlockModel) and self.model.head.pooling != "flatten"
        if min(self.train.scales) < 1 and not any_size:
            raise ValueError(
                "train.scales needs a block model whose head.pooling is average or max. "
                "Set train.scales=[1]"
            )
        if self.model.name == "custom" and self.runtime.backend == "jax":
            raise ValueError("a custom model's export is checked first, which needs tensorflow")
        if self.model.name == "custom" and self.runtime.precision not in ("auto", "float32"):
            raise ValueError("runtime.precision has no effect on a custom model's layers")
        return self

    @model_validator(mode="after")
    def _ridge_has_nothing_in_vain(self) -> Self:
        if self.train.optimizer.name != "ridge":
            return self
        if not self.caches_features or self.augment.flip:
            raise ValueError("ridge needs a pretrained model with no unfreeze and no augmentation")
        used = {"optimizer", "class_weights", "monitor", "grid"}
        idle = [
            f"train.{k}"
            for k, v in Train(epochs=1)
            if k not in used and v != getattr(self.train, k)
        ]
        idle += ["model.dropout"] * (getattr(self.model, "dropout", 0) > 0)
        idle += ["runtime.strategy"] * (self.runtime.strategy != "none")
        if idle:
            raise ValueError(
                f"ridge is solved in one step (train.epochs: 1, model.dropout: 0), so {idle[0]} "
                "has no effect. The finetune preset trains by epochs"
            )
        return self

    @property
    def caches_features(self) -> bool:
        """Whether all but the output layer runs only once for each view of an image."""
        frozen = isinstance(self.model, PretrainedModel) and not self.model.unfreeze
        return frozen and self.augment == Augment(flip=self.augment.flip)

    def changed(self, section: str, **values: Any) -> Self:
        """Return a copy with new values in one section."""
        return self.model_copy(update={section: getattr(self, section).model_copy(update=values)})
