"""Grids of captioned pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from cnnlab.data.dataset import Dataset
from cnnlab.data.images.loading import Pixels
from cnnlab.data.splitting.sampling import members
from cnnlab.reporting.style import GREEN, GREY, RED, figure, legible

_GAP, _LINE, _TITLE = 0.2, 0.15, 0.4  # Inches.
_LETTERS_PER_INCH = 18
_GROUPS_SHOWN, _SIBLINGS_SHOWN = 4, 6


@dataclass(frozen=True)
class Tile:
    pixels: Pixels
    lines: Sequence[str]
    right: bool | None = None


def prediction_tile(pixels: Pixels, truth: str, label: str, confidence: float) -> Tile:
    right = truth == label
    lines = [
        f"{'✓' if right else '✗'} {label or 'no label'}",
        f"{confidence:.0%} sure",
        f"true: {truth or 'none'}",
    ]
    return Tile(pixels, lines, right)


def draw_siblings(path: Path, dataset: Dataset) -> None:
    """Draw some groups, from the largest to the smallest, if there are any."""
    groups = sorted(members(dataset.groups), key=len, reverse=True)
    tiles: list[Tile | None] = []
    for group in groups[:: len(groups) // _GROUPS_SHOWN + 1]:
        rows = [row for row in group if row not in dataset.unreadable][:_SIBLINGS_SHOWN]
        tiles += [Tile(dataset.pixels[row], [Path(dataset.items[row].name).name]) for row in rows]
        tiles += [None] * (-len(rows) % _SIBLINGS_SHOWN)
    if tiles:
        title = f"Siblings, a group in each row (examples of {len(groups):,})"
        draw_grid(path, title, tiles, _SIBLINGS_SHOWN)


def draw_grid(
    path: Path, title: str, tiles: Sequence[Tile | None], columns: int, side: float = 1.1
) -> None:
    """`None` leaves a cell empty. `side` is a picture's, in inches."""
    captions = [tile.lines for tile in tiles if tile]
    columns = min(columns, len(tiles)) or 1
    cell_height = side + _GAP + _LINE * max(map(len, captions), default=0)
    width = max(columns * (side + _GAP) + _GAP, 0.09 * len(title))
    height = ceil(len(tiles) / columns) * cell_height + _TITLE
    with figure(path, width, height, map("".join, captions)) as drawn:
        # One set of axes in inches: a hundred subplots would take seconds.
        axes = drawn.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0), autoscale_on=False)
        axes.set_axis_off()
        axes.text(_GAP, _TITLE / 2, title, weight="bold", size=10, va="center")
        for index, tile in enumerate(tiles):
            row, column = divmod(index, columns)
            if tile:
                left, top = _GAP + column * (side + _GAP), _TITLE + row * cell_height
                _draw_tile(axes, tile, left, top, side)


def _draw_tile(axes: Axes, tile: Tile, left: float, top: float, side: float) -> None:
    height, width = (side * n / max(tile.pixels.shape[:2]) for n in tile.pixels.shape[:2])
    x, y = left + (side - width) / 2, top + side - height
    axes.imshow(
        tile.pixels[:, :, 0] if tile.pixels.shape[2] == 1 else tile.pixels,
        cmap="gray",
        vmin=0,
        vmax=255,
        extent=(x, x + width, y + height, y),
        interpolation="nearest" if max(tile.pixels.shape) <= 64 else "antialiased",
    )
    wrong = tile.right is False
    if wrong:
        axes.add_patch(Rectangle((x, y), width, height, fill=False, color=RED, linewidth=2.5))
    first_color = {True: GREEN, False: RED, None: "black"}[tile.right]
    for number, line in enumerate(tile.lines):
        axes.text(
            left + side / 2,
            top + side + _LINE * (number + 1),
            legible(line, int(_LETTERS_PER_INCH * side)),
            size=7.5,
            ha="center",
            color=GREY if number else first_color,
        )
