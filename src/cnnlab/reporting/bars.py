"""Progress bars on a terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from rich import progress
from rich.console import Console
from rich.text import Text

from cnnlab.progress import Advance


class _TimeColumn(progress.TimeRemainingColumn):
    def render(self, task: progress.Task) -> Text:
        if task.total is None:
            return progress.TimeElapsedColumn().render(task)
        return Text.assemble(super().render(task), " left")


@contextmanager
def bar(title: str, total: int) -> Iterator[Advance]:
    """A bar inside another takes its place until it ends."""
    display = _display()
    outer = display.task_ids[-1:]
    for task in outer:
        display.update(task, visible=False)
    mine = display.add_task(title, total=total or None)
    try:
        display.start()
        yield lambda count: display.advance(mine, count)
    finally:
        display.remove_task(mine)
        for task in outer:
            display.update(task, visible=True)
        if not outer:
            display.stop()


@cache
def _display() -> progress.Progress:
    # A descriptor of its own, as standard error is held back while TensorFlow loads.
    terminal = os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding, errors="backslashreplace")
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        _TimeColumn(),
        console=Console(file=terminal, soft_wrap=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),
    )
