"""Unpacks a zip or tar into the cache."""

import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO

from cnnlab.data.cache import cached
from cnnlab.data.images.contents import contents_of
from cnnlab.errors import DataError
from cnnlab.progress import Progress

MAX_FILES = 5_000_000
MAX_EXPANSION = 100  # times the archive's size
ALWAYS_ALLOWED_BYTES = 10**9
SUFFIXES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz")
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError)


@dataclass(frozen=True)
class _Member:
    name: str
    size: int
    open: Callable[[], IO[bytes] | None]


def unpacked(archive: Path, progress: Progress) -> Path:
    # By content, since an archive that is built again may keep its size and its time.
    contents = contents_of([str(archive)], progress)
    if contents.unopened:
        raise DataError(f"Cannot read {archive}: {contents.unopened[0]}.")

    def build(folder: Path) -> None:
        _unpack(archive, progress, folder)
        contents.require_unchanged(0)

    try:
        return cached("archives", contents.keys.tobytes(), archive.stat().st_size, build)
    except (*_DAMAGE, RuntimeError) as error:
        reason = str(error).splitlines()[0].rstrip(":")
        raise DataError(f"{archive} is damaged, encrypted or no archive: {reason}.") from None


def _unpack(archive: Path, progress: Progress, folder: Path) -> None:
    allowed = max(MAX_EXPANSION * archive.stat().st_size, ALWAYS_ALLOWED_BYTES)
    with _members(archive) as members:
        # Checked before anything is written, and before a tar's oversized file is skipped over.
        files, total = [], 0
        for member in members:
            files.append((member, _destination(member.name, folder, archive)))
            total += member.size
            if total > allowed or len(files) > MAX_FILES:
                raise DataError(
                    f"{archive} expands to over {MAX_EXPANSION} times its size or {MAX_FILES:,} "
                    "files. If that is right, unpack it yourself and pass the folder."
                )
        with progress.task("Unpacking", len(files)) as advance:
            for member, destination in files:
                destination.parent.mkdir(parents=True, exist_ok=True)
                if source := member.open():
                    with source, destination.open("wb") as target:
                        shutil.copyfileobj(source, target)
                advance(1)


@contextmanager
def _members(archive: Path) -> Iterator[Iterator[_Member]]:
    """Yield the files only. A hard link becomes a copy, and no symbolic link is made."""
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            infos = [info for info in zipped.infolist() if not info.is_dir()]
            if any(info.compress_type not in _ZIP_METHODS for info in infos):
                raise DataError(
                    f"{archive} is packed by a method that cnnlab cannot read, such as the "
                    "Deflate64 that Windows uses for large files. Unpack it, and pass the folder."
                )
            yield (_Member(_zip_name(i), i.file_size, partial(zipped.open, i)) for i in infos)
    else:
        with tarfile.open(archive) as tar:
            yield (
                _Member(m.name, _tar_size(tar, m), partial(tar.extractfile, m))
                for m in tar
                if m.isfile() or m.islnk()
            )


def _tar_size(tar: tarfile.TarFile, member: tarfile.TarInfo) -> int:
    try:
        return _tar_size(tar, tar.getmember(member.linkname)) if member.islnk() else member.size
    except KeyError:
        raise tarfile.TarError(f"{member.name} links to a missing file") from None


def _zip_name(info: zipfile.ZipInfo) -> str:
    # macOS writes UTF-8 names without the flag that says so. Windows keeps to the format's cp437.
    if not info.flag_bits & 0x800:
        with suppress(UnicodeError):
            return info.orig_filename.encode("cp437").decode()
    return info.filename


def _destination(name: str, folder: Path, archive: Path) -> Path:
    path = PureWindowsPath(name)  # It takes both kinds of slash, and drive letters.
    if path.anchor or ".." in path.parts or any(PureWindowsPath(p).drive for p in path.parts):
        raise DataError(f"{archive} holds '{name}', which points outside the archive.")
    return folder.joinpath(*path.parts)
