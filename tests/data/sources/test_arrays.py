import gzip
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnnlab.data.images.decoding import decode
from cnnlab.data.images.loading import ImageSpec
from cnnlab.data.images.ranges import pixel_range
from cnnlab.data.sources.arrays import parse_cifar, parse_idx, read_npz
from cnnlab.data.sources.builtin import FASHION, read_builtin
from cnnlab.errors import DataError
from cnnlab.progress import SILENT
from tests.helpers import fashion

X, Y = (array[:40] for array in fashion())


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


def pixels_of(listing):
    spec = ImageSpec(28, 28, 1, range=pixel_range(listing, SILENT))
    return decode(listing, spec, SILENT).pixels[..., 0]


@pytest.mark.parametrize(
    "x", [X * np.uint16(257), X / 127.5 - 1, X / 255 + 2e-7, np.where(X, X / 255, -0.001)]
)
def test_an_npz_on_another_scale_gives_the_same_pixels(x):
    np.savez("d.npz", x=x, y=Y)
    assert (pixels_of(read_npz(Path("d.npz"))) == X).all()


@pytest.mark.parametrize(("test", "expected"), [(X / 255, X), ((X > 250) * 0.0, 0)])
def test_a_split_that_alone_was_divided_by_255_is_read_alike(test, expected):
    np.savez("d.npz", x_train=X.astype("f4"), y_train=Y, x_test=test, y_test=Y)
    pixels = pixels_of(read_npz(Path("d.npz")))
    assert (pixels[:40] == expected).all() and (pixels[40:] == X).all()


def test_a_dark_image_in_an_npz_stays_dark():
    np.savez("d.npz", x=np.concatenate([X[:1] > 100, X[1:]], dtype="f4"), y=Y)
    assert pixels_of(read_npz(Path("d.npz")))[0].max() == 1


@pytest.mark.parametrize("x", [X, X[..., None], X / 255, X[:, None].astype("f4")])
@pytest.mark.parametrize("y", [Y, Y[:, None], np.eye(10)[Y], Y.astype(float)])
def test_npz_forms_give_the_same_data(x, y):
    np.savez("d.npz", x_train=x, Y_train=y, test_images=x[:5], test_labels=y[:5])
    listing = read_npz(Path("d.npz"))
    train = [row for row, item in enumerate(listing.items) if item.split == "train"]
    assert (pixels_of(listing)[train] == X).all() and len(listing.items) == 45
    assert pixel_range(listing, SILENT) is None
    assert [listing.items[row].label for row in train] == [str(label) for label in Y]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X, "y": np.array([{}] * 40)}, "pickled"),
        ({"x": X.astype(str), "y": Y}, "must be numbers"),
        ({"x": X, "y": Y[:3]}, "but 3 labels"),
        ({"x_train": X}, "pairs of images and labels"),
    ],
)
def test_a_bad_npz_says_why(arrays, message):
    np.savez("d.npz", **arrays)
    with pytest.raises(DataError, match=message):
        read_npz(Path("d.npz"))


@pytest.mark.parametrize("packed", [True, False])
def test_idx_files_are_read_packed_or_unpacked(packed):
    for prefix in ("train", "t10k"):
        for name, array in (("images-idx3", X), ("labels-idx1", Y)):
            content = gzip.compress(idx(array)) if packed else idx(array)
            Path(f"{prefix}-{name}-ubyte{'.gz' * packed}").write_bytes(content)
    listing = read_builtin("fashion_mnist", Path.cwd(), SILENT)
    assert (listing.images[40:, :, :, 0] == X).all()
    assert [item.label for item in listing.items[:40]] == [FASHION[label] for label in Y]


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("name", ["cifar10", "cifar100"])
def test_cifar_records_are_planes_after_their_labels(name, packed):
    record = bytes([1] * 1024 + [2] * 1024 + [3] * 1023 + [9])
    files = {"train.bin": b"\0\1" + record, "test.bin": b"\1\0" + record}
    files["fine_label_names.txt"] = b"apple\nbear\n"
    if name == "cifar10":
        files = {f"data_batch_{n}.bin": b"\1" + record for n in range(1, 6)}
        files |= {"test_batch.bin": b"\0" + record, "batches.meta.txt": b"apple\nbear\n\n"}
    Path("d/inner").mkdir(parents=True)
    for file, content in files.items():
        Path("d/inner", file).write_bytes(content)
    listing = read_builtin(
        name, Path(shutil.make_archive("c", "gztar", "d") if packed else "d"), SILENT
    )
    assert (listing.items[0].label, listing.items[-1].label) == ("bear", "apple")
    assert listing.images[0, 0, 0].tolist() == [1, 2, 3] and listing.images[0, 31, 31, 2] == 9


@given(st.integers(0, 20), st.binary(max_size=8), st.integers(0, 4000))
def test_damaged_bytes_end_in_a_result_or_a_data_error(at, scrap, length):
    whole = idx(X[:4])
    content = (whole[:at] + scrap + whole[at + len(scrap) :])[:length]
    with suppress(DataError):
        assert parse_idx(content, "file").size < len(content)
    with suppress(DataError):
        assert parse_cifar(content, "file", 1)[0].shape[1:] == (32, 32, 3)
