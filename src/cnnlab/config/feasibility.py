"""Refuses a model that cannot be built or held in memory, by arithmetic alone."""

from itertools import pairwise

from cnnlab import machine
from cnnlab.config.models import BlockModel, PretrainedModel
from cnnlab.config.schema import Config
from cnnlab.config.training import Train, scaled
from cnnlab.errors import ConfigError

# The weights, their gradient and the checkpoint's copies, in float32.
_BYTES_PER_PARAMETER = 4 * 5
_LEAST_VALUES_PER_PIXEL = 10


def check_feasible(
    config: Config, shape: tuple[int, int, int], classes: int, batch_size: int
) -> None:
    """Sizes are lower bounds, so no refusal is false."""
    model, (height, width, channels) = config.model, shape
    parameters, values = 0, _LEAST_VALUES_PER_PIXEL * height * width
    if isinstance(model, BlockModel):
        parameters, values = _footprint(model, height, width, classes)
        _check_scales(model, config.train, (height, width))
    elif isinstance(model, PretrainedModel) and channels == 1:
        raise ConfigError("A pretrained model takes colour. Leave data.color as auto.")
    memory = machine.memory()
    if parameters * _BYTES_PER_PARAMETER > memory:
        raise ConfigError(
            f"The model has over {parameters:,} parameters, too many for {memory / 1e9:.1f} GB of "
            "memory. Use fewer filters or units, a smaller data.size, or head.pooling: average."
        )
    if 4 * values * batch_size > memory:
        raise ConfigError(
            f"A batch of {batch_size:,} needs over {4 * values * batch_size / 1e9:.1f} GB, and "
            f"this process may use {memory / 1e9:.1f} GB. Lower train.batch_size or data.size."
        )


def _check_scales(model: BlockModel, train: Train, full: tuple[int, int]) -> None:
    height, width = scaled(full, min(train.scales))
    try:
        _footprint(model, height, width, classes=1)
    except ConfigError as error:
        raise ConfigError(f"train.scales makes the pictures too small: {error}") from None


def _footprint(model: BlockModel, height: int, width: int, classes: int) -> tuple[int, int]:
    """Return the parameters, and the values that training keeps for one image."""
    image = f"{height}x{width} images"
    height, width = height - model.whiten, width - model.whiten
    parameters, values, channels = 0, 0, 1
    for index, block in enumerate(model.blocks):
        shrink = block.kernel - 1 if block.padding == "valid" else 0
        for number in range(1, block.convs + 1):
            if min(height, width) <= shrink:
                raise ConfigError(
                    f"model.blocks[{index}] shrinks a {height}x{width} feature map to nothing. "
                    f"Set padding: same, or use fewer blocks for {image}."
                )
            height, width = height - shrink, width - shrink
            parameters += channels * block.filters * block.kernel**2
            values += height * width * block.filters
            channels = block.filters
            if block.pool and number == (1 if block.pool_early else block.convs):
                height, width = _pooled(model, index, height, width, image)
    vector = channels * (height * width if model.head.pooling == "flatten" else 1)
    widths = [vector, *(dense.units for dense in model.head.dense), classes]
    return parameters + sum(a * b for a, b in pairwise(widths)), values


def _pooled(model: BlockModel, index: int, height: int, width: int, image: str) -> tuple[int, int]:
    extra = int(model.blocks[index].pool_padding == "same")
    if min(height, width) + extra < 2:
        pooled = sum(earlier.pool is not None for earlier in model.blocks[:index])
        raise ConfigError(
            f"model.blocks[{index}] pools a {height}x{width} feature map. Use at most "
            f"{pooled} pooled blocks for {image}, or set pool: null."
        )
    return (height + extra) // 2, (width + extra) // 2
