"""The on-disk cache: decoded pixels, features, unpacked archives and downloads.

An entry is a folder named by a hash of all that it depends on, so a changed file makes a new one.
"""

import errno
import hashlib
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from cnnlab.errors import ConfigError, DataError

DEFAULT_LIMIT_GB = 50
DOWNLOADS = "downloads"
_KINDS = ("pixels", "features", "archives", DOWNLOADS)
_IN_USE_SECONDS = 3600
_MOVE_HINT = "Free some space, run `cnnlab cache --clear`, or set CNNLAB_CACHE to another folder."


@dataclass(frozen=True)
class Entry:
    path: Path
    kind: str
    size: int
    used: float


def cache_folder() -> Path:
    return Path(os.environ.get("CNNLAB_CACHE") or user_cache_path("cnnlab")).absolute()


def cache_limit() -> float:
    try:
        return float(os.environ.get("CNNLAB_CACHE_LIMIT_GB", DEFAULT_LIMIT_GB)) * 1e9
    except ValueError:
        raise ConfigError("CNNLAB_CACHE_LIMIT_GB should be a number of gigabytes.") from None


def cached(kind: str, key: object, size: int, build: Callable[[Path], None]) -> Path:
    """Return the entry for `key`, first calling `build` to fill a folder if there is none."""
    name = hashlib.sha256(ascii(key).encode()).hexdigest()[:24]
    entry = cache_folder() / kind / name
    partial = entry.with_suffix(".partial")
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with _lock(entry):
            if not entry.exists():
                shutil.rmtree(partial, ignore_errors=True)
                _make_room(size)
                _build_whole(build, partial, entry)
            entry.touch()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EFBIG, errno.EROFS, errno.EACCES):
            raise
        where = error.filename or cache_folder()
        raise DataError(f"Cannot fill the cache: {where}: {error.strerror}. {_MOVE_HINT}") from None
    return entry


def published(kind: str) -> list[Path]:
    """Return the whole entries of a kind."""
    return [folder for folder in cache_folder().glob(f"{kind}/*/") if not folder.suffix]


def entries() -> list[Entry]:
    """Least recently used first."""
    folders = [(kind, folder) for kind in _KINDS for folder in cache_folder().glob(f"{kind}/*/")]
    found = []
    for kind, folder in folders:
        try:
            size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
            found.append(Entry(folder, kind, size, folder.stat().st_mtime))
        except FileNotFoundError:  # Another process has just published or removed it.
            continue
    return sorted(found, key=lambda entry: entry.used)


def remove(entry: Entry) -> bool:
    """Return False if another process is writing the entry."""
    try:
        with _lock(entry.path).acquire(blocking=False):
            # Renamed first, so that a half-deleted entry is never taken for a whole one.
            doomed = entry.path.with_suffix(".partial")
            if entry.path != doomed:
                shutil.rmtree(doomed, ignore_errors=True)
                entry.path.rename(doomed)
            shutil.rmtree(doomed)
    except (Timeout, OSError):
        return False
    return True


def _lock(entry: Path) -> FileLock:
    return FileLock(entry.with_suffix(".lock"))


def _build_whole(build: Callable[[Path], None], partial: Path, entry: Path) -> None:
    partial.mkdir()
    try:
        build(partial)
        partial.rename(entry)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _make_room(size: int) -> None:
    if size > cache_limit():
        raise DataError(
            f"This data needs {size / 1e9:.2f} GB of cache, over its limit of "
            f"{cache_limit() / 1e9:g} GB. Lower data.size, or raise CNNLAB_CACHE_LIMIT_GB."
        )
    present = entries()
    excess = sum(entry.size for entry in present) + size - cache_limit()
    for entry in present:
        # Open pixel files outlive their removal; an unpacked archive is read file by file.
        in_use = entry.kind == "archives" and time.time() - entry.used < _IN_USE_SECONDS
        if excess > 0 and entry.kind != DOWNLOADS and not in_use and remove(entry):
            excess -= entry.size
    free = shutil.disk_usage(cache_folder()).free
    if size > free:
        raise DataError(
            f"This data needs {size / 1e9:.2f} GB in {cache_folder()}, which has "
            f"{free / 1e9:.2f} GB free. {_MOVE_HINT}"
        )
