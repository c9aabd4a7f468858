"""Pictures of what goes on inside a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray
from PIL import Image

from cnnlab.data.images.adapt import Box
from cnnlab.data.images.loading import Pixels
from cnnlab.inference.classifier import Prediction
from cnnlab.reporting.console import table
from cnnlab.reporting.grids import Tile, draw_grid
from cnnlab.reporting.scores import shape_text
from cnnlab.runs.record import LayerRow

Values = NDArray[np.float32]
_CHANNELS, _LAYERS = 8, 10


@dataclass(frozen=True)
class Explanation:
    name: str
    picture: Image.Image
    box: Box
    """Where `pixels` and `heat` lie on the picture."""
    pixels: Pixels
    heat: Values
    label: str
    probability: float

    def heat_on_picture(self) -> Values:
        corner, sides = np.array(self.box[:2]), np.subtract(self.box[2:], self.box[:2])
        # With a border of zeros, a peak stays at its cell's centre even at the edge.
        extent = 1 + (np.array([[0, 0], [1, 1]]) - corner) / sides * self.heat.shape[::-1]
        spread = Image.fromarray(np.pad(self.heat, 1)).transform(
            self.picture.size,
            Image.Transform.EXTENT,
            extent.ravel().tolist(),
            Image.Resampling.BILINEAR,
        )
        return np.asarray(spread)


@dataclass(frozen=True)
class Inspection:
    prediction: Prediction
    layers: Sequence[LayerRow]
    outputs: dict[str, Values]
    first_kernel: Values


def draw_explanations(path: Path, explanations: Sequence[Explanation]) -> None:
    tiles = []
    for one in explanations:
        picture, heat = np.asarray(one.picture.convert("RGB")), one.heat_on_picture()
        opacity = 0.35 + 0.35 * heat[..., None]
        overlay = picture * (1 - opacity) + 255 * colormaps["inferno"](heat)[..., :3] * opacity
        tiles += [
            Tile(picture, [one.name]),
            Tile(overlay.astype(np.uint8), [one.label, f"{one.probability:.0%} likely"]),
            Tile(one.pixels, ["as the model saw it"]),
        ]
    draw_grid(
        path,
        "Grad-CAM: bright parts speak for the class",
        tiles,
        3 if len(tiles) <= 12 else 6,
        side=2,
    )


def inspection_text(inspection: Inspection) -> str:
    rows = [["Layer", "Type", "Output", "Parameters", "Mean", "Deviation"]]
    for layer in inspection.layers:
        values = inspection.outputs[layer["name"]]
        sizes = shape_text(layer["shape"]), f"{layer['parameters']:,}"
        rows.append(
            [layer["name"], layer["kind"], *sizes, f"{values.mean():.3f}", f"{values.std():.3f}"]
        )
    guesses = ", ".join(f"{label} {p:.1%}" for label, p in inspection.prediction.top)
    return f"{table(rows, left=3)}\n\n{table([[guesses]])}"


def draw_inspection(path: Path, inspection: Inspection) -> None:
    kernel = inspection.first_kernel
    filters = [kernel[..., at] for at in range(kernel.shape[-1])][: 2 * _CHANNELS]
    assert inspection.prediction.pixels is not None
    rows = [[Tile(inspection.prediction.pixels, ["input"])]]
    tiles = [Tile(_stretched(one), [f"first filter {at + 1}"]) for at, one in enumerate(filters)]
    rows += [tiles[at : at + _CHANNELS] for at in range(0, len(tiles), _CHANNELS)]
    for name in _telling_layers(inspection.layers):
        values = inspection.outputs[name]
        liveliest = np.sort(np.argsort(-values.std(axis=(0, 1)))[:_CHANNELS])
        rows.append(
            [
                Tile(_stretched(values[..., at, None]), [name, f"channel {at + 1}"])
                for at in liveliest
            ]
        )
    filled = [tile for row in rows for tile in [*row, *[None] * (_CHANNELS - len(row))]]
    draw_grid(path, "First filters, and the liveliest channels of each layer", filled, _CHANNELS)


def _telling_layers(layers: Sequence[LayerRow]) -> list[str]:
    """Every feature map of a small network; activations spread over a large one."""
    maps = [row for row in layers[2:] if len(row["shape"]) == 3 and row["shape"][0] > 1]
    if len(maps) > _LAYERS:
        maps = [row for row in maps if row["kind"] == "Activation"]
    places = np.linspace(0, len(maps) - 1, min(len(maps), _LAYERS)).round().astype(int)
    return [maps[at]["name"] for at in places]


def _stretched(values: Values) -> Pixels:
    return np.asarray(255 * (values - values.min()) / max(np.ptp(values), 1e-12), np.uint8)
