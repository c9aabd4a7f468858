from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from cnnlab.reporting.charts import draw_classes, draw_curves
from cnnlab.reporting.console import table
from cnnlab.reporting.grids import draw_grid, prediction_tile
from cnnlab.reporting.style import legible
from tests.helpers import scores_of

NAMES = ["$5 or $\\bad{", "<b>", "café", "猫", "a b", "\U0010fffd"]


@pytest.mark.filterwarnings("error::UserWarning")  # Matplotlib warns of each glyph that it lacks.
def test_any_name_can_be_drawn():
    tiles = [prediction_tile(np.zeros((9, 20, 3), np.uint8), name, "café", 0.5) for name in NAMES]
    draw_grid(Path("grid.png"), "Title", tiles, 3)
    draw_classes(
        Path("matrix.png"), scores_of("single_label", np.eye(6, dtype="f4"), np.arange(6), NAMES)
    )
    assert min(Image.open("grid.png").width, Image.open("matrix.png").width) > 400
    assert [tile.lines[0][0] for tile in tiles[1:3]] == ["✗", "✓"]
    assert legible("é\U0010fffd") == "é[10FFFD]"


def test_tables_align_wide_letters_and_defuse_control_characters():
    assert table([["猫", "1"], ["a\x1b", "22"]]) == "猫      1\na\\x1b  22"


@pytest.mark.parametrize(
    ("monitor", "classes", "expected"),
    [
        ("val_balanced_accuracy", 10, ["Loss", "Accuracy", "Balanced accuracy (picks the epoch)"]),
        ("val_accuracy", 10, ["Loss", "Accuracy (picks the epoch)", "Top-5 accuracy"]),
        ("val_loss", 6, ["Loss (picks the epoch)", "Accuracy", "Seconds"]),
    ],
)
def test_the_curves_show_what_picks_the_epoch(monitor, classes, expected, monkeypatch):
    titles = []

    def note_titles(figure, path, **_):
        titles.extend(axes.get_title("left") for axes in figure.axes)
        path.touch()

    monkeypatch.setattr(Figure, "savefig", note_titles)
    keys = {"loss", "accuracy", "top5_accuracy", monitor.removeprefix("val_")}
    row = dict.fromkeys(
        ["epoch", "seconds", "learning_rate", *keys, *(f"val_{k}" for k in keys)], 1
    )
    draw_curves(Path("curves.png"), [row], 1, monitor, classes)
    assert [title for title in titles if title != "Learning rate"] == expected
