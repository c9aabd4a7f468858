"""Loads many pictures at once."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cnnlab.data.images import arrays
from cnnlab.data.images.formats.files import UnreadableImageError
from cnnlab.data.images.loading import ImageSpec, Picture, Pixels, load_image, native_shape
from cnnlab.data.images.parallel.threads import in_threads, worker_count

_CHUNK, _LOOK_AHEAD, _SMALL_BYTES = 16, 32, 8000
_BYTES_PER_TRIP = 2**19
FILES_PER_PROCESS = 2000
"""Fewer small files than this do not repay the start of a process."""


def load_images(pictures: Iterable[Picture], spec: ImageSpec) -> Iterator[Pixels | str]:
    """Yield each picture's pixels, or the reason that it cannot be read, in order.

    Arrays share one scale, which for an iterator is decided by its first pictures.
    """
    remaining = iter(pictures)
    first = list(islice(remaining, _LOOK_AHEAD))
    known = pictures if isinstance(pictures, Sequence | np.ndarray) else first
    work = partial(_load_each, spec, {} if spec.range else _array_specs(known, spec))
    if len(first) == 1:  # Starting a thread would take longer than a small picture.
        return iter(work(first))
    jobs, workers = chain(first, remaining), worker_count()
    if all(map(_is_small, first)):
        processes = min(workers, len(known) // FILES_PER_PROCESS)
        if processes > 1 and all(isinstance(picture, str | Path) for picture in known):
            # Imported on demand, to keep it out of every prediction's start-up.
            from cnnlab.data.images.parallel.processes import in_processes

            chunk = min(max(_BYTES_PER_TRIP // math.prod(spec.shape), _CHUNK), len(known) // 16)
            return in_processes(work, jobs, processes, chunk)
        if spec.height * spec.width <= 32 * 32 and spec.adapt == "none":
            workers = 1  # These are decoded faster than threads can pass Python's lock around.
    return in_threads(work, jobs, workers, min(math.ceil(len(first) / workers), _CHUNK))


def native_shapes(paths: Sequence[str]) -> Iterable[tuple[int, int, int] | None]:
    processes = min(worker_count(), len(paths) // FILES_PER_PROCESS)
    if processes < 2:
        return map(native_shape, paths)
    from cnnlab.data.images.parallel.processes import in_processes

    return in_processes(_measure_each, paths, processes, FILES_PER_PROCESS // 8)


def _measure_each(paths: list[str]) -> list[tuple[int, int, int] | None]:
    return list(map(native_shape, paths))


def _load_each(
    spec: ImageSpec, of_arrays: Mapping[bool, ImageSpec | str], pictures: Sequence[Picture]
) -> list[Pixels | str]:
    def attempt(picture: Picture) -> Pixels | str:
        own = of_arrays.get(_has_floats(picture), spec) if arrays.is_deep(picture) else spec
        try:
            return own if isinstance(own, str) else load_image(picture, own)
        except UnreadableImageError as error:
            return str(error)

    return list(map(attempt, pictures))


def _array_specs(pictures: Iterable[Picture], spec: ImageSpec) -> dict[bool, ImageSpec | str]:
    """Return the spec, or the fault, of float arrays (True) and of whole numbers (False)."""
    deep: list[Any] = list(filter(arrays.is_deep, pictures))
    specs: dict[bool, ImageSpec | str] = {}
    for floats in set(map(_has_floats, deep)):
        alike = [array for array in deep if _has_floats(array) == floats]
        try:
            specs[floats] = replace(spec, range=arrays.plain_range(alike))
        except UnreadableImageError as error:
            specs[floats] = str(error)
    return specs


def _has_floats(picture: Picture) -> bool:
    return np.asarray(picture).dtype.kind == "f"


def _is_small(picture: Picture) -> bool:
    if isinstance(picture, np.ndarray):
        return picture.size <= _SMALL_BYTES
    if isinstance(picture, Image.Image):
        return picture.width * picture.height <= _SMALL_BYTES
    if isinstance(picture, bytes):
        return len(picture) <= _SMALL_BYTES
    try:
        return Path(picture).stat().st_size <= _SMALL_BYTES
    except OSError, ValueError:  # Loading the file gives the reason.
        return True
