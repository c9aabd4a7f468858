"""The on-disk cache: decoded pixels, features, unpacked archives and downloads.

An entry is a folder named by a hash of all that it depends on, so a changed file makes a new one.
The cache's folder may hold a user's files too, so every entry carries a mark with its own name,
and nothing without that mark is counted or deleted.
"""

import errno
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from filelock import BaseFileLock, FileLock, Timeout
from platformdirs import user_cache_path

from cnnlab.errors import ConfigError, DataError

Build = Callable[[Path], None]
DEFAULT_LIMIT_GB = 50
DOWNLOADS = "downloads"
# An open file outlives its removal, but the files of these kinds are opened long after the call.
_READ_LATER = ("archives", DOWNLOADS)
_WHOLE, _PARTIAL, _RESUMABLE, _READERS = "whole", "partial", "resumable", "readers"
_RESUMABLE_SECONDS = 14 * 24 * 3600
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)
_MOVE_HINT = "Free some space, run `cnnlab cache --clear`, or set CNNLAB_CACHE to another folder."

_in_use: dict[Path, BaseFileLock] = {}
"""The entries that this process reads. The system frees their locks however the process ends."""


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


def cached(kind: str, key: object, size: int, build: Build, resumable: bool = False) -> Path:
    """Return the folder for `key`, first calling `build` to fill one if there is none.

    With `resumable`, a build that fails or is killed leaves its files to the next one.
    """
    with locked(kind, key, size, build, resumable) as folder:
        if kind in _READ_LATER and not (folder in _in_use and _read_by_us(folder)):
            _drop_ended_readers(folder.parent)
            (folder.parent / _READERS).mkdir(exist_ok=True)
            _in_use[folder] = FileLock(folder.parent / _READERS / uuid4().hex, thread_local=False)
            _in_use[folder].acquire()
        return folder


@contextmanager
def locked(
    kind: str, key: object, size: int, build: Build, resumable: bool = False
) -> Iterator[Path]:
    """As `cached`, but no other process uses or removes the folder until the block ends."""
    name = hashlib.sha256(ascii((kind, key)).encode()).hexdigest()[:24]
    entry = cache_folder() / kind / name
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with _lock(entry):
            if not (entry / _WHOLE).exists():
                _make_room(size)
                _build_whole(entry, build, resumable)
            os.utime(entry / _WHOLE)
            yield entry / _WHOLE
    except OSError as error:
        if isinstance(error, FileNotFoundError) and str(error.filename).startswith(str(entry)):
            raise _deleted() from None
        if error.errno not in _DISK_ERRORS and entry.parent.is_dir():
            raise
        where = error.filename or cache_folder()
        raise DataError(f"Cannot fill the cache: {where}: {error.strerror}. {_MOVE_HINT}") from None


def require_intact(path: str) -> None:
    """Stop if `path` lay in an entry that was deleted by hand while this process read it."""
    if any(Path(path).is_relative_to(one) and not _read_by_us(one) for one in _in_use):
        raise _deleted()


def published(kind: str) -> list[Path]:
    """Return the folders of a kind's whole entries, the most recently used first."""
    used = {}
    for entry in _marked(kind):
        with suppress(FileNotFoundError):  # It is being built or removed.
            used[entry / _WHOLE] = (entry / _WHOLE).stat().st_mtime_ns
    return sorted(used, key=used.__getitem__, reverse=True)


def entries() -> list[Entry]:
    """Least recently used first."""
    found = []
    for entry in _marked("*"):
        with suppress(FileNotFoundError):  # Another process has just published or removed it.
            size = sum(file.stat().st_size for file in entry.rglob("*") if file.is_file())
            last = entry / _WHOLE if (entry / _WHOLE).exists() else entry
            found.append(Entry(entry, entry.parent.name, size, last.stat().st_mtime))
    return sorted(found, key=lambda entry: entry.used)


def remove(entry: Entry) -> bool:
    """Return False if a process is writing or reading the entry."""
    return discard(entry.path / _WHOLE)


def discard(folder: Path) -> bool:
    """As `remove`, for a folder that `cached` or `published` returned."""
    entry = folder.parent
    try:
        with _lock(entry).acquire(blocking=False):
            _drop_ended_readers(entry)
            if any(entry.glob(f"{_READERS}/*")):
                return False
            _delete(entry)
    except Timeout, OSError:
        return False
    return True


def _deleted() -> DataError:
    return DataError(f"The cache {cache_folder()} was deleted while in use. Run this again.")


def _drop_ended_readers(entry: Path) -> None:
    for reader in entry.glob(f"{_READERS}/*"):
        with suppress(Timeout):
            with FileLock(reader).acquire(blocking=False):
                pass
            reader.unlink(missing_ok=True)


def _lock(entry: Path) -> BaseFileLock:
    return FileLock(entry.with_suffix(".lock"))


def _mark(entry: Path) -> Path:
    return entry / f"made-by-cnnlab-{entry.name}"


def _marked(kind: str) -> list[Path]:
    marks = cache_folder().glob(f"{kind}/*/made-by-cnnlab-*")
    return [mark.parent for mark in marks if mark == _mark(mark.parent)]


def _read_by_us(folder: Path) -> bool:
    return Path(_in_use[folder].lock_file).exists() and folder.exists()


def _build_whole(entry: Path, build: Build, resumable: bool) -> None:
    entry.mkdir(exist_ok=True)
    if not _mark(entry).exists() and any(entry.iterdir()):
        raise DataError(f"The cache needs {entry}, which cnnlab did not make. Move it away.")
    _mark(entry).touch()
    shutil.rmtree(entry / _PARTIAL, ignore_errors=True)
    partial = entry / (_RESUMABLE if resumable else _PARTIAL)
    partial.mkdir(exist_ok=True)
    try:
        build(partial)
        partial.rename(entry / _WHOLE)
    except BaseException:
        with suppress(OSError):
            if not (resumable and any(partial.iterdir())):
                _delete(entry)
        raise


def _delete(entry: Path) -> None:
    """The mark goes last, so that a later call can finish what a kill left."""
    shutil.rmtree(entry / _PARTIAL, ignore_errors=True)
    with suppress(FileNotFoundError):
        # Renamed first, so that a half-deleted entry is never taken for a whole one.
        (entry / _WHOLE).rename(entry / _PARTIAL)
    for part in (_PARTIAL, _RESUMABLE, _READERS):
        with suppress(FileNotFoundError):
            shutil.rmtree(entry / part)
    _mark(entry).unlink()
    entry.rmdir()
    # Whoever waits for the lock notices this, and takes a new one. Windows removes it on release.
    with suppress(OSError):
        Path(_lock(entry).lock_file).unlink()


def _is_abandoned(entry: Entry) -> bool:
    if (entry.path / _RESUMABLE).exists():
        return time.time() - entry.used > _RESUMABLE_SECONDS
    return not (entry.path / _WHOLE).exists()


def _make_room(size: int) -> None:
    if size > cache_limit():
        raise DataError(
            f"This data needs {size / 1e9:.2f} GB of cache, over its limit of "
            f"{cache_limit() / 1e9:g} GB. Lower data.size, or raise CNNLAB_CACHE_LIMIT_GB."
        )
    present = [entry for entry in entries() if not (_is_abandoned(entry) and remove(entry))]
    excess = sum(entry.size for entry in present) + size - cache_limit()
    for entry in present:
        if excess > 0 and entry.kind != DOWNLOADS and remove(entry):
            excess -= entry.size
    free = shutil.disk_usage(cache_folder()).free
    if size > free:
        raise DataError(
            f"This data needs {size / 1e9:.2f} GB in {cache_folder()}, which has "
            f"{free / 1e9:.2f} GB free. {_MOVE_HINT}"
        )
