"""Finds the pictures that a command line names."""

import glob
from collections.abc import Sequence
from pathlib import Path

from cnnlab.data.folders import image_files, is_image
from cnnlab.data.text import natural_key
from cnnlab.errors import DataError


def find_pictures(patterns: Sequence[str]) -> list[str]:
    """Expand folders and globs. A missing file stays in, to be reported with the rest."""
    return [path for pattern in patterns for path in _expanded(pattern)]


def _expanded(pattern: str) -> list[str]:
    path = Path(pattern)
    if path.is_dir():
        found = list(image_files(path))
    elif not path.exists() and glob.escape(pattern) != pattern:
        matches = glob.glob(pattern, recursive=True)  # noqa: PTH207  It may be absolute.
        found = [match for match in sorted(matches, key=natural_key) if is_image(Path(match))]
    else:
        return [pattern]
    if not found:
        raise DataError(f"There are no images in {pattern}.")
    return found
