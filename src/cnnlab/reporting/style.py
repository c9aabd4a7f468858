"""What all figures share: colours, fonts that can show users' names, and saving."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font

from cnnlab.runs.atomic import atomic

# Okabe and Ito's palette, which stays distinct for colour-blind readers.
BLUE, ORANGE, GREEN, RED, GREY = "#0072B2", "#E69F00", "#007A5A", "#C43C00", "#555555"
DPI = 150
_BASE_FONT = "DejaVu Sans"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A class may be named $5.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "grid.color": "#E5E5E5",
    "legend.frameon": False,
}


@contextmanager
def figure(path: Path, width: float, height: float, texts: Iterable[str] = ()) -> Iterator[Figure]:
    """Yield a figure, sized in inches, and then save it. `texts` decide the fonts."""
    found = {_font_for(character) for character in set("".join(texts))}
    fonts = [_BASE_FONT, *sorted(font for font in found if font and font != _BASE_FONT)]
    with matplotlib.rc_context({**_STYLE, "font.family": fonts}):
        drawn = Figure((width, height), dpi=DPI)
        yield drawn
        with atomic(path) as partial:
            drawn.savefig(partial, facecolor="white", format=path.suffix[1:] or "png")


def legible(text: str, most: int = 24) -> str:
    """Shorten a name, and spell out by number any character that no font here has."""
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"
    return "".join(char if _font_for(char) else f"[{ord(char):X}]" for char in text)


@cache
def _font_for(character: str) -> str | None:
    if character.isascii():
        return _BASE_FONT if character.isprintable() else None
    return next((name for name, font in _fonts() if font.get_char_index(ord(character))), None)


@cache
def _fonts() -> list[tuple[str, FT2Font]]:
    fonts = []
    installed = font_manager.fontManager.ttflist
    for entry in sorted(installed, key=lambda one: (one.name != _BASE_FONT, one.name)):
        # Last Resort draws a box for every character.
        if entry.style == "normal" and entry.weight == 400 and "Last Resort" not in entry.name:
            with suppress(OSError, RuntimeError):
                fonts.append((entry.name, FT2Font(entry.fname)))
    return fonts
