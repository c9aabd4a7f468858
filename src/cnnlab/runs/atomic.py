"""Files and folders that appear whole or not at all.

A draft is written in a hidden folder beside its destination. Its writer holds a claim file there
until it ends, so a later writer can tell what a killed process left from what is still in use.
"""

import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

PARTIAL_PREFIX = ".partial-"
_HOLDER_NAME = re.compile(re.escape(PARTIAL_PREFIX) + "[0-9a-f]{12}")
_CLAIM, _DRAFTS = "claim", "drafts"
_SIGNATURE = b"cnnlab was writing here. Once it has stopped, this folder can be deleted.\n"
# Windows' codes for a file that a virus scanner, an indexer or a reader has open.
_SHARING_ERRORS = (5, 32, 33)
_RETRY_SECONDS = (0.01, 0.03, 0.1, 0.3, 0.6)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which then replaces `path` in one step."""
    try:
        with staging_folder(path.parent) as folder:
            # The same name, as Keras and Matplotlib take the format from its suffix.
            draft = folder / path.name
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            replace_file(draft, path)
    except OSError as error:
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from error


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


@contextmanager
def staging_folder(parent: Path) -> Iterator[Path]:
    """Yield an empty hidden folder under `parent`, which must exist.

    Rename the folder, or things in it, into place. Whatever stays behind is deleted.
    """
    remove_leftovers(parent)
    holder = parent / f"{PARTIAL_PREFIX}{os.urandom(6).hex()}"
    holder.mkdir()
    try:
        with (holder / _CLAIM).open("xb", buffering=0) as claim:
            # Signed only once it is held, so a signed claim that is free has lost its writer.
            if _lock(claim):
                claim.write(_SIGNATURE)
            (holder / _DRAFTS).mkdir()
            yield holder / _DRAFTS
    finally:
        _remove(holder)


def remove_leftovers(parent: Path) -> None:
    """Delete the staging folders in `parent` whose process was killed."""
    with suppress(OSError), os.scandir(parent) as entries:
        for entry in entries:
            named = _HOLDER_NAME.fullmatch(entry.name) and entry.is_dir(follow_symlinks=False)
            if named and _is_abandoned(Path(entry.path, _CLAIM)):
                _remove(Path(entry.path))


def replace_file(source: Path, target: Path) -> Path:
    return _patiently(lambda: source.replace(target))


def rename_folder(source: Path, target: Path) -> Path:
    """Like `Path.rename`, this fails if `target` is a folder with contents."""
    return _patiently(lambda: source.rename(target))


def _patiently(rename: Callable[[], Path]) -> Path:
    for pause in _RETRY_SECONDS:
        try:
            return rename()
        except OSError as error:
            if getattr(error, "winerror", None) not in _SHARING_ERRORS:
                raise
        time.sleep(pause)
    return rename()


def _is_abandoned(claim: Path) -> bool:
    try:
        with claim.open("rb+") as file:
            if file.read(len(_SIGNATURE) + 1) != _SIGNATURE or not _lock(file):
                return False
        if sys.platform == "win32":
            claim.unlink()  # This fails while the writer has it open.
    except OSError:
        return False
    return True


def _lock(claim: IO[bytes]) -> bool:
    """Not with filelock, which an installation made only to predict does not have."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:  # Another process holds it, or this file system has no locks.
            return False
    return True


def _remove(holder: Path) -> None:
    # The claim goes last, so that a removal that is cut short is finished later.
    shutil.rmtree(holder / _DRAFTS, ignore_errors=True)
    shutil.rmtree(holder, ignore_errors=True)
