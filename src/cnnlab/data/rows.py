"""Caches one row of numbers for each image, so that no image is worked on twice.

An entry holds the rows of one call, in that call's order. A new entry copies what earlier ones
hold, and an earlier entry that newer ones all but repeat shrinks to the rows that only it has.
"""

import hashlib
import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from cnnlab.data import cache

Positions = NDArray[np.intp]
Keys = NDArray[np.void]
Compute = Callable[[Positions], Iterable[ArrayLike | None]]
_REPEATED_SHARE = 0.9


def cached_rows(
    kind: str,
    rule: object,
    keys: NDArray[Any],
    shape: tuple[int, ...],
    dtype: DTypeLike,
    compute: Compute,
) -> NDArray[Any]:
    """Return a read-only memory map with a row of `shape` for each key, in the order of `keys`.

    The `repr` of `rule` names all that a row depends on besides its key. `compute` gets the rising
    positions of the keys that have no row yet, each key once, and yields their rows, singly or in
    batches. Where it yields None the row is zero, and the next call asks for it again.
    """
    if not len(keys):
        return np.empty((0, *shape), dtype)
    flat = np.ascontiguousarray(keys).reshape(len(keys), -1).view(np.uint8)
    keys = flat.view(f"V{flat.shape[1]}").ravel()
    name = hashlib.sha256(ascii((rule, keys.dtype, shape, np.dtype(dtype))).encode()).hexdigest()
    return _Table(kind, name[:24], keys.dtype, shape, np.dtype(dtype)).rows(keys, compute)


@dataclass(frozen=True)
class _Table:
    """All the entries of one rule. Each has its keys, its rows, and which rows are filled."""

    kind: str
    name: str
    key_type: np.dtype[np.void]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def rows(self, keys: Keys, compute: Compute) -> NDArray[Any]:
        built = False

        def build(folder: Path) -> None:
            nonlocal built
            self._copy_known(keys, folder)
            self._fill(folder, keys, compute)
            built = True

        with cache.locked(self.kind, self._key(keys), len(keys) * self.row_bytes, build) as folder:
            if not built:
                self._fill(folder, keys, compute)
            rows = self._mapped(folder, len(keys))
        if built:
            self._trim_repeats(folder)
        return rows

    def _key(self, keys: Keys) -> object:
        return self.name, hashlib.sha256(keys.tobytes()).hexdigest()

    def _mapped(self, folder: Path, count: int) -> NDArray[Any]:
        return np.memmap(folder / "rows", self.dtype, "r", shape=(count, *self.shape))

    def _earlier(self) -> Iterator[tuple[Path, Keys, NDArray[np.bool_]]]:
        for folder in cache.published(self.kind):
            with suppress(FileNotFoundError):  # It has another rule, or was just removed.
                keys = np.fromfile(folder / f"{self.name}.keys", self.key_type)
                yield folder, keys, np.fromfile(folder / "filled", np.bool_)

    def _copy_known(self, keys: Keys, folder: Path) -> None:
        filled = np.zeros(len(keys), np.bool_)
        wanted = keys.tolist()
        with (folder / "rows").open("wb") as file:
            file.truncate(len(keys) * self.row_bytes)
            for source, stored, usable in self._earlier():
                places = dict(zip(stored[usable].tolist(), np.flatnonzero(usable), strict=True))
                found = [at for at in np.flatnonzero(~filled).tolist() if wanted[at] in places]
                with suppress(FileNotFoundError):
                    rows = np.asarray(self._mapped(source, len(stored))).reshape(len(stored), -1)
                    self._write(file, ((at, rows[places[wanted[at]]]) for at in found))
                    filled[found] = True
                if filled.all():
                    break
            file.flush()
            os.fsync(file.fileno())
        (folder / f"{self.name}.keys").write_bytes(keys.tobytes())
        (folder / "filled").write_bytes(filled.tobytes())

    def _fill(self, folder: Path, keys: Keys, compute: Compute) -> None:
        filled = np.fromfile(folder / "filled", np.bool_)
        gaps: dict[bytes, list[int]] = {}
        for at, key in zip(np.flatnonzero(~filled).tolist(), keys[~filled].tolist(), strict=True):
            gaps.setdefault(key, []).append(at)
        if not gaps:
            return

        def placed() -> Iterator[tuple[int, NDArray[Any]]]:
            computed = self._singly(compute(np.array([same[0] for same in gaps.values()], np.intp)))
            for same, row in zip(gaps.values(), computed, strict=True):
                if row is not None:
                    for at in same:
                        filled[at] = True
                        yield at, row

        with (folder / "rows").open("r+b") as file:
            self._write(file, placed())
            file.flush()
            os.fsync(file.fileno())
        # In place, so that a reader never finds the file short.
        with (folder / "filled").open("r+b") as file:
            file.write(filled.tobytes())

    def _singly(self, batches: Iterable[ArrayLike | None]) -> Iterator[NDArray[Any] | None]:
        size = math.prod(self.shape)
        for batch in batches:
            yield from [None] if batch is None else np.asarray(batch, self.dtype).reshape(-1, size)

    def _write(self, file: BinaryIO, rows: Iterable[tuple[int, NDArray[Any]]]) -> None:
        """Not through a memory map, where a full disk kills the process."""
        following = -1
        for at, row in rows:
            if at != following:
                file.seek(at * self.row_bytes)
            file.write(row.tobytes())
            following = at + 1

    def _trim_repeats(self, newest: Path) -> None:
        held: set[bytes] = set()
        kept = {newest}
        for folder, stored, usable in self._earlier():
            own = [key for key in stored[usable].tolist() if key not in held]
            held.update(own)
            if folder not in kept and len(own) <= (1 - _REPEATED_SHARE) * usable.sum():
                if own:
                    rest = np.array(own, self.key_type)
                    # With no size, since a saving should not push other entries out.
                    build = partial(self._copy_known, rest)
                    kept.add(cache.cached(self.kind, self._key(rest), 0, build))
                cache.discard(folder)
