"""The built-in data sets."""

import gzip
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cnnlab.data.downloads import Download, downloaded
from cnnlab.data.listing import TEST, TRAIN, Listing
from cnnlab.data.sources import archives
from cnnlab.data.sources.arrays import Labelled, array_listing, parse_cifar, parse_idx, read_npz
from cnnlab.data.sources.folders import read_folders
from cnnlab.errors import DataError
from cnnlab.progress import Progress

SAMPLE = Path(__file__).parent.with_name("sample")
DIGITS = tuple("0123456789")
FASHION = (
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)


@dataclass(frozen=True)
class Builtin:
    shape: tuple[int, int, int]
    classes: int
    adapt: str
    read: Callable[[Path], Listing]
    download: Download | None = None


def read_builtin(name: str, path: Path | None, progress: Progress) -> Listing:
    known = BUILTINS[name]
    if path is None:
        path = downloaded(known.download, progress) if known.download else SAMPLE
    elif not path.exists():
        raise DataError(f"data.path is {path}, which does not exist.")
    packed = [path / file for file in (known.download.checksums if known.download else ())]
    if len(packed) == 1 and packed[0].is_file():
        path = packed[0]
    if path.is_file():
        path = archives.unpacked(path, progress)
    if any(path.glob("train/*/")) or any(path.glob("*/train/*/")):
        return read_folders(path)
    return known.read(path)


def _content(folder: Path, name: str) -> bytes:
    """Read a file, gzipped or not, from the folder or just below it."""
    pattern = name.replace("-idx", "[-.]idx")  # Some unpackers write t10k-images.idx3-ubyte.
    places = (f"{below}{pattern}{end}" for below in ("", "*/", "*/*/") for end in ("", ".gz"))
    path = next((file for at in places for file in folder.glob(at) if file.is_file()), None)
    if path is None:
        raise DataError(
            f"{folder} has no {name}. data.path needs the set's original files (for CIFAR, its "
            "binary version), or train/ and test/ with a folder for each class."
        )
    content = path.read_bytes()
    try:
        return gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content
    except (OSError, EOFError, zlib.error):
        raise DataError(f"{path} is damaged. Get a fresh copy.") from None


def _read_idx(folder: Path, classes: tuple[str, ...]) -> Listing:
    def split(prefix: str) -> Labelled:
        names = f"{prefix}-images-idx3-ubyte", f"{prefix}-labels-idx1-ubyte"
        images, labels = (parse_idx(_content(folder, name), name) for name in names)
        if images.ndim != 3:
            raise DataError(f"{names[0]} holds no images. Get a fresh copy.")
        return images, labels

    return array_listing({TRAIN: split("train"), TEST: split("t10k")}, classes, folder)


def _read_cifar(folder: Path, train: list[str], test: str, names: str, label_bytes: int) -> Listing:
    def split(files: list[str]) -> Labelled:
        parts = [parse_cifar(_content(folder, file), file, label_bytes) for file in files]
        return np.concatenate([x for x, _ in parts]), np.concatenate([y for _, y in parts])

    splits = {TRAIN: split(train), TEST: split([test])}
    return array_listing(splits, _content(folder, names).decode(errors="replace").split(), folder)


def _read_cifar10(folder: Path) -> Listing:
    train = [f"data_batch_{number}.bin" for number in range(1, 6)]
    return _read_cifar(folder, train, "test_batch.bin", "batches.meta.txt", label_bytes=1)


def _read_cifar100(folder: Path) -> Listing:
    return _read_cifar(folder, ["train.bin"], "test.bin", "fine_label_names.txt", label_bytes=2)


_MNIST_FILES = Download(
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    {
        "train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
        "t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
        "t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
    },
    12_000_000,
)
_FASHION_FILES = Download(
    "https://storage.googleapis.com/tensorflow/tf-keras-datasets/",
    {
        "train-images-idx3-ubyte.gz": (
            "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"
        ),
        "train-labels-idx1-ubyte.gz": (
            "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"
        ),
        "t10k-images-idx3-ubyte.gz": (
            "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073"
        ),
        "t10k-labels-idx1-ubyte.gz": (
            "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"
        ),
    },
    31_000_000,
)
_CIFAR10_FILES = Download(
    "https://www.cs.toronto.edu/~kriz/",
    {"cifar-10-binary.tar.gz": "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"},
    170_052_171,
)
_CIFAR100_FILES = Download(
    "https://www.cs.toronto.edu/~kriz/",
    {"cifar-100-binary.tar.gz": "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec"},
    168_513_733,
)

BUILTINS = {
    "mnist": Builtin((28, 28, 1), 10, "digit", lambda at: _read_idx(at, DIGITS), _MNIST_FILES),
    "fashion_mnist": Builtin(
        (28, 28, 1), 10, "product", lambda at: _read_idx(at, FASHION), _FASHION_FILES
    ),
    "fashion_sample": Builtin((28, 28, 1), 10, "product", lambda at: read_npz(at / "fashion.npz")),
    "cifar10": Builtin((32, 32, 3), 10, "none", _read_cifar10, _CIFAR10_FILES),
    "cifar100": Builtin((32, 32, 3), 100, "none", _read_cifar100, _CIFAR100_FILES),
}
