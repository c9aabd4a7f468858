"""Finds the pictures that a command line names."""

import glob
from collections.abc import Sequence
from pathlib import Path

from cnnlab.data.sources.tree import image_files, is_image
from cnnlab.data.text import natural_key
from cnnlab.errors import DataError
from cnnlab.progress import SILENT, Progress


def find_pictures(patterns: Sequence[str], progress: Progress = SILENT) -> list[str]:
    """Expand folders and globs. A missing file stays in, to be reported with the rest."""
    return [path for pattern in patterns for path in _expanded(pattern, progress)]


def _expanded(pattern: str, progress: Progress) -> list[str]:
    path = Path(pattern)
    if not path.is_dir() and (path.exists() or glob.escape(pattern) == pattern):
        return [pattern]
    with progress.task("Listing images"):
        found = list(image_files(path)) if path.is_dir() else _matching(pattern)
    if not found:
        raise DataError(f"There are no images in {pattern}.")
    return found


def _matching(pattern: str) -> list[str]:
    matches = glob.glob(pattern, recursive=True)  # noqa: PTH207  It may be absolute.
    return [match for match in sorted(matches, key=natural_key) if is_image(Path(match))]
