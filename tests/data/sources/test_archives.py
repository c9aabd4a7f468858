import os
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from cnnlab.data.sources.archives import unpacked
from cnnlab.errors import DataError
from cnnlab.progress import SILENT
from tests.helpers import dataset_of, write_classes


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_an_archive_gives_the_same_data_as_its_folder(kind):
    write_classes("d", names=("café", "猫"))
    archive = shutil.make_archive("packed", kind, ".", "d")
    assert dataset_of(archive).fingerprint() == dataset_of("d").fingerprint()


@pytest.mark.parametrize("name", ["../../../escaped.png", "{here}/escaped.png", "..\\escaped.png"])
def test_an_archive_writes_nothing_outside_its_folder(name, monkeypatch):
    monkeypatch.setenv("CNNLAB_CACHE", "cache")
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr(name.format(here=Path.cwd()), b"x")
    with pytest.raises(DataError, match="points outside"):
        unpacked(Path("a.zip"), SILENT)
    assert not list(Path().rglob("escaped.png"))


def test_symbolic_links_are_not_made():
    with tarfile.open("a.tar", "w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(Path.cwd())
        archive.addfile(link)
    assert not list(unpacked(Path("a.tar").resolve(), SILENT).iterdir())


def test_a_huge_expansion_is_refused_from_its_header():
    member = tarfile.TarInfo("huge.png")
    member.size = 5 * 10**9
    Path("a.tar").write_bytes(member.tobuf())
    with pytest.raises(DataError, match="expands to over"):
        unpacked(Path("a.tar").resolve(), SILENT)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_a_cut_archive_is_named(kind):
    archive = Path(shutil.make_archive("packed", kind, write_classes("d")))
    archive.write_bytes(archive.read_bytes()[:3000])
    with pytest.raises(DataError, match="damaged"):
        unpacked(archive, SILENT)


def test_a_tar_rebuilt_with_the_same_size_and_time_is_unpacked_again():
    archive, found = Path("a.tar").resolve(), []
    for name in ("cat", "dog"):
        with tarfile.open(archive, "w") as tar:
            tar.addfile(tarfile.TarInfo(f"{name}/1.png"))
        os.utime(archive, (0, 0))
        found += [path.name for path in unpacked(archive, SILENT).iterdir()]
    assert found == ["cat", "dog"]


@pytest.mark.parametrize("encoding", ["cp437", "utf-8"])
def test_a_zips_names_are_right_without_the_flag_for_utf8(encoding):
    name = "Käse".encode(encoding)
    with zipfile.ZipFile(archive := Path("a.zip").resolve(), "w") as zipped:
        zipped.writestr("#" * len(name) + "/1.png", b"")
    archive.write_bytes(archive.read_bytes().replace(b"#" * len(name), name))
    assert [path.name for path in unpacked(archive, SILENT).iterdir()] == ["Käse"]


def test_deflate64_says_to_unpack_the_zip():
    with zipfile.ZipFile(archive := Path("a.zip").resolve(), "w") as zipped:
        zipped.writestr("cat/1.png", b"")
        zipped.getinfo("cat/1.png").compress_type = 9
    with pytest.raises(DataError, match=r"Deflate64.*Unpack it"):
        unpacked(archive, SILENT)
