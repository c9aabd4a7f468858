"""Progress and plain tables."""

import os
import re
import shlex
import subprocess
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TextIO

from rich.cells import cell_len

from cnnlab.progress import Advance, Progress

_PASTED = re.compile(r"`[^`]+`|--set \S+|(?<=: )(cnnlab|pip) .*")


class ConsoleProgress(Progress):
    """Writes to standard error: bars on a terminal, and elsewhere one line an epoch."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty()

    def note(self, message: str) -> None:
        print(wrapped(printable(message), sys.stderr), file=sys.stderr, flush=True)

    def epoch(self, row: Mapping[str, float], epochs: int) -> None:
        line = f"Epoch {row['epoch']:>{len(str(epochs))}}/{epochs}"
        line += f"  loss {row['loss']:.4f}  accuracy {row['accuracy']:6.2%}"
        if "val_loss" in row:
            line += f"  val loss {row['val_loss']:.4f}  val accuracy {row['val_accuracy']:6.2%}"
        self.note(f"{line}  {row['seconds']:.1f} s")

    @contextmanager
    def task(self, title: str, total: int = 0) -> Iterator[Advance]:
        if not self._on_terminal or total == 1:
            yield lambda _: None
            return
        from cnnlab.reporting.bars import bar

        with bar(title, total) as advance:
            yield advance


def printable(text: str) -> str:
    """A name must not be able to move the cursor or recolour the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def wrapped(text: str, stream: TextIO) -> str:
    """Break sentences between words on a terminal. Tables, and commands to paste, stay whole."""
    if not stream.isatty():
        return text
    width = os.get_terminal_size(stream.fileno()).columns or 80
    return "\n".join(line if "  " in line else _folded(line, width) for line in text.split("\n"))


def _folded(line: str, width: int) -> str:
    glued = _PASTED.sub(lambda found: found[0].replace(" ", "\0"), line)
    folded = textwrap.fill(glued, width, break_long_words=False, break_on_hyphens=False)
    return folded.replace("\0", " ")


def table(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Align the first `left` columns to the left, and the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(padded(cell, widths[at], at < left) for at, cell in enumerate(row))
        for row in cells
    )
    return "\n".join(line.rstrip() for line in lines)


def padded(text: str, width: int, left: bool = True) -> str:
    space = " " * (width - cell_len(text))
    return text + space if left else space + text


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def command(*words: object) -> str:
    """Return a cnnlab command that can be pasted into this system's shell."""
    parts = ["cnnlab", *map(str, words)]
    return subprocess.list2cmdline(parts) if os.name == "nt" else shlex.join(parts)
