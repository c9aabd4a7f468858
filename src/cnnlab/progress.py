"""How long jobs tell their caller what they are doing."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

Advance = Callable[[int], None]


class Progress:
    """Says nothing. The command line passes a subclass that prints."""

    def note(self, message: str) -> None:
        """Report a choice that was made for the user, or a warning."""

    def epoch(self, row: Mapping[str, float], epochs: int) -> None:
        """Report a finished epoch by its history row."""

    @contextmanager
    def task(self, title: str, total: int = 0) -> Iterator[Advance]:
        """Yield a function that takes the units just completed. Tasks nest; 0 is no known total."""
        yield lambda _: None


SILENT = Progress()
