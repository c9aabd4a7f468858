import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cnnlab.data.downloads import checksum_of
from cnnlab.data.sources.builtin import BUILTINS, read_builtin
from cnnlab.errors import DataError
from cnnlab.progress import SILENT

PLANES = np.array([[1] * 1024 + [2] * 1024 + [3] * 1023 + [9]], np.uint8)
CIFAR10 = {f"data_batch_{number}": {"data": PLANES, "labels": [1]} for number in range(1, 6)}
CIFAR10["test_batch"] = {"data": PLANES, "labels": [0]}
CIFAR10["batches.meta"] = {"label_names": ["apple", "bear"]}
CIFAR100 = {
    "train": {"data": PLANES, "fine_labels": [1], "coarse_labels": [0]},
    "test": {"data": PLANES, "fine_labels": [0], "coarse_labels": [1]},
    "meta": {"fine_label_names": ["apple", "bear"], "coarse_label_names": ["fruit", "animal"]},
}


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


def packed(parts, stem):
    Path("unpacked/batches").mkdir(parents=True)
    for name, values in parts.items():
        # The published files were written when NumPy's core was public.
        content = pickle.dumps(values, 3).replace(b"numpy._core", b"numpy.core")
        Path("unpacked/batches", name).write_bytes(content)
    return Path(shutil.make_archive(stem, "gztar", "unpacked")).absolute()


def publish(name, archive, monkeypatch):
    known = BUILTINS[name]
    checksums = dict.fromkeys(known.download.checksums, checksum_of(archive))
    download = replace(known.download, checksums=checksums)
    monkeypatch.setitem(BUILTINS, name, replace(known, download=download))


@pytest.mark.parametrize(
    ("name", "parts", "stem"),
    [("cifar10", CIFAR10, "cifar-10-python"), ("cifar100", CIFAR100, "cifar-100-python")],
)
def test_the_published_pickles_are_read_under_any_name(name, parts, stem, monkeypatch):
    publish(name, archive := packed(parts, stem), monkeypatch)
    for path in (archive.parent, Path(shutil.copy(archive, "renamed"))):
        listing = read_builtin(name, path, SILENT)
        assert (listing.items[0].label, listing.items[-1].label) == ("bear", "apple")
        assert listing.images[0, 0, 0].tolist() == [1, 2, 3] and listing.images[0, 31, 31, 2] == 9


@pytest.mark.parametrize("path", [".", "cifar-10-python.tar.gz", "renamed.tar.gz", "unpacked"])
def test_no_other_pickle_is_opened(path):
    shutil.copy(packed(CIFAR10 | {"data_batch_1": Trap()}, "cifar-10-python"), "renamed.tar.gz")
    with pytest.raises(DataError, match="published"):
        read_builtin("cifar10", Path(path).absolute(), SILENT)
    assert not Path("sprung").exists()


def test_even_a_matching_archive_can_call_nothing(monkeypatch):
    publish("cifar10", archive := packed(CIFAR10 | {"test_batch": Trap()}, "a"), monkeypatch)
    with pytest.raises(DataError, match=r"asks for .*open"):
        read_builtin("cifar10", archive, SILENT)
    assert not Path("sprung").exists()


def test_every_download_has_two_sources():
    downloads = [known.download for known in BUILTINS.values() if known.download]
    assert [len(set(download.addresses)) for download in downloads] == [2] * 4
