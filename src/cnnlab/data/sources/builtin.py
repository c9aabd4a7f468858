"""The built-in data sets."""

import gzip
import pickle
import tarfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cnnlab.data.downloads import Download, checksum_of, downloaded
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
class Cifar:
    """What the parts of a CIFAR set are called, in its binary and in its pickled version."""

    stem: str
    train: tuple[str, ...]
    test: str
    label_bytes: int
    binary_names: str
    pickled_names: str
    label_key: str


@dataclass(frozen=True)
class Builtin:
    shape: tuple[int, int, int]
    classes: int
    adapt: str
    read: Callable[[Path], Listing]
    download: Download | None = None
    cifar: Cifar | None = None


def read_builtin(name: str, path: Path | None, progress: Progress) -> Listing:
    known = BUILTINS[name]
    if path is None:
        path = downloaded(known.download, progress) if known.download else SAMPLE
    elif not path.exists():
        raise DataError(f"data.path is {path}, which does not exist.")
    if known.cifar and known.download:
        [(pickled, checksum)] = known.download.checksums.items()
        packed = (path / f"{known.cifar.stem}-binary.tar.gz", path / pickled)
        path = next(filter(Path.is_file, packed), path)
        # Unpickling can run code, so it is kept for the very bytes that were published.
        if path.is_file() and checksum_of(path) == checksum:
            return _read_pickled_cifar(path, known.cifar)
        if path.name == pickled:
            raise DataError(
                f"{path} holds pickles, but its SHA-256 is not the published {checksum}, so it "
                "is not opened. Get a fresh copy; `cnnlab cache --clear` removes a downloaded one."
            )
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
            "binary version, or its Python version still packed and with the published checksum), "
            "or train/ and test/ with a folder for each class."
        )
    content = path.read_bytes()
    try:
        return gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content
    except OSError, EOFError, zlib.error:
        raise DataError(f"{path} is damaged. Get a fresh copy.") from None


def _read_idx(folder: Path, classes: tuple[str, ...]) -> Listing:
    def split(prefix: str) -> Labelled:
        names = f"{prefix}-images-idx3-ubyte", f"{prefix}-labels-idx1-ubyte"
        images, labels = (parse_idx(_content(folder, name), name) for name in names)
        if images.ndim != 3:
            raise DataError(f"{names[0]} holds no images. Get a fresh copy.")
        return images, labels

    return array_listing({TRAIN: split("train"), TEST: split("t10k")}, classes, folder)


def _read_binary_cifar(folder: Path, cifar: Cifar) -> Listing:
    def batch(name: str) -> Labelled:
        return parse_cifar(_content(folder, f"{name}.bin"), f"{name}.bin", cifar.label_bytes)

    splits = _cifar_splits(cifar, batch)
    classes = _content(folder, cifar.binary_names).decode(errors="replace").split()
    return array_listing(splits, classes, folder)


def _read_pickled_cifar(archive: Path, cifar: Cifar) -> Listing:
    parts = {}
    with tarfile.open(archive) as tar:
        for member in tar:
            name = member.name.rpartition("/")[2]
            wanted = name in (*cifar.train, cifar.test, cifar.pickled_names)
            if wanted and (file := tar.extractfile(member)):
                parts[name] = _ArrayUnpickler(file, encoding="latin1").load()

    def batch(name: str) -> Labelled:
        images = parts[name]["data"].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        return images, np.array(parts[name][f"{cifar.label_key}s"])

    classes = parts[cifar.pickled_names][f"{cifar.label_key}_names"]
    return array_listing(_cifar_splits(cifar, batch), classes, archive)


def _cifar_splits(cifar: Cifar, batch: Callable[[str], Labelled]) -> dict[str, Labelled]:
    images, labels = zip(*map(batch, cifar.train), strict=True)
    return {TRAIN: (np.concatenate(images), np.concatenate(labels)), TEST: batch(cifar.test)}


class _ArrayUnpickler(pickle.Unpickler):
    """Builds NumPy arrays and plain values, and calls nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("numpy.core.multiarray", "_reconstruct"):
            return super().find_class("numpy._core.multiarray", name)  # NumPy 2 has moved it.
        if module == "numpy" and name in ("ndarray", "dtype"):
            return super().find_class(module, name)
        raise DataError(f"A pickle that should hold only arrays asks for {module}.{name}.")


def _cifar_set(classes: int, cifar: Cifar, checksum: str) -> Builtin:
    addresses = (_KERAS_MIRROR, "https://www.cs.toronto.edu/~kriz/")
    download = Download(addresses, {f"{cifar.stem}-python.tar.gz": checksum}, 171_000_000)
    return Builtin(
        (32, 32, 3), classes, "none", lambda at: _read_binary_cifar(at, cifar), download, cifar
    )


# The addresses and checksums are those that Keras, torchvision and TensorFlow Datasets use.
_KERAS_MIRROR = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/"
_MNIST_FILES = Download(
    (
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
    ),
    {
        "train-images-idx3-ubyte.gz": (
            "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"
        ),
        "train-labels-idx1-ubyte.gz": (
            "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"
        ),
        "t10k-images-idx3-ubyte.gz": (
            "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"
        ),
        "t10k-labels-idx1-ubyte.gz": (
            "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"
        ),
    },
    12_000_000,
)
_FASHION_FILES = Download(
    (_KERAS_MIRROR, "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"),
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
_CIFAR10 = Cifar(
    stem="cifar-10",
    train=tuple(f"data_batch_{number}" for number in range(1, 6)),
    test="test_batch",
    label_bytes=1,
    binary_names="batches.meta.txt",
    pickled_names="batches.meta",
    label_key="label",
)
_CIFAR100 = Cifar(
    stem="cifar-100",
    train=("train",),
    test="test",
    label_bytes=2,
    binary_names="fine_label_names.txt",
    pickled_names="meta",
    label_key="fine_label",
)

BUILTINS = {
    "mnist": Builtin((28, 28, 1), 10, "digit", lambda at: _read_idx(at, DIGITS), _MNIST_FILES),
    "fashion_mnist": Builtin(
        (28, 28, 1), 10, "product", lambda at: _read_idx(at, FASHION), _FASHION_FILES
    ),
    "fashion_sample": Builtin((28, 28, 1), 10, "product", lambda at: read_npz(at / "fashion.npz")),
    "cifar10": _cifar_set(
        10, _CIFAR10, "6d958be074577803d12ecdefd02955f39262c83c16fe9348329d7fe0b5c001ce"
    ),
    "cifar100": _cifar_set(
        100, _CIFAR100, "85cd44d02ba6437773c5bbd22e183051d648de2e7d6b014e1ef29b855ba677a7"
    ),
}
