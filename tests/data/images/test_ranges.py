from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from cnnlab.data.images.decoding import decode
from cnnlab.data.images.formats import files
from cnnlab.data.images.loading import ImageSpec, load_image, native_shape
from cnnlab.data.images.many import load_images
from cnnlab.data.images.ranges import pixel_range
from cnnlab.data.listing import Item, Listing
from cnnlab.errors import DataError
from cnnlab.progress import SILENT
from tests.helpers import fashion

X = fashion()[0][:24]
SPEC = ImageSpec(28, 28, 1)
TWELVE_BITS = np.rint(X * (4095 / 255)).astype("u2")
FRACTIONS = (X / 255).astype("f4")


def listing_of(images, folder="d", **options):
    Path(folder).mkdir(exist_ok=True)
    paths = [f"{folder}/{number}.tif" for number in range(len(images))]
    for path, values in zip(paths, images, strict=True):
        Image.fromarray(values).save(path, **options)
    return Listing([Item(path, ("a",)) for path in paths], paths)


def read(images, folder="d", **options):
    listing = listing_of(images, folder, **options)
    limits = pixel_range(listing, SILENT)
    decoded = decode(listing, ImageSpec(28, 28, 1, range=limits), SILENT)
    assert not decoded.unreadable
    return limits, np.array(decoded.pixels[..., 0], int)


def test_eight_bit_images_have_no_range():
    limits, pixels = read(X)
    assert limits is None and (pixels == X).all()


@pytest.mark.parametrize(
    ("images", "expected"),
    [
        (TWELVE_BITS, (0, 4095)),
        (X * np.uint16(257), (0, 65535)),
        (X.astype("i4"), (0, 255)),
        (FRACTIONS, (0, 1)),
        (FRACTIONS * 1.0000002, (0, 1)),
        (np.where(X == 255, np.float32(1.01), FRACTIONS), (0, 1)),
        (np.where(X == 0, np.float32(-0.001), FRACTIONS), (0, 1)),
        (FRACTIONS * 2 - 1, (-1, 1)),
    ],
)
def test_a_customary_scale_gives_the_eight_bit_picture(images, expected):
    limits, pixels = read(images)
    assert limits == expected and (pixels == X).all()


@pytest.mark.parametrize("bright", [TWELVE_BITS, FRACTIONS * 4, FRACTIONS * 1e-4])
def test_dim_frames_stay_dimmer_than_bright_ones(bright):
    _, pixels = read([*bright, *(bright / 4).astype(bright.dtype)])
    assert pixels[:24].max() > 230 and np.abs(pixels[24:] - pixels[:24] / 4).max() <= 1


@pytest.mark.parametrize("images", [X + np.uint16(29_000), FRACTIONS * 5 + 290, X - np.int32(1000)])
def test_a_narrow_range_is_spread_over_all_the_levels(images):
    _, pixels = read(images)
    assert np.ptp(pixels) > 200 and np.corrcoef(pixels.ravel(), X.ravel())[0, 1] > 0.999


@pytest.mark.parametrize(
    ("images", "fault"),
    [
        (TWELVE_BITS, 65535),
        (TWELVE_BITS // 5, 4095),
        (X + np.uint16(29_000), 0),
        *((FRACTIONS, fault) for fault in (1e6, -9999, -3.4e38, np.nan, np.inf)),
    ],
)
def test_one_pixel_never_changes_how_the_others_read(images, fault):
    spoilt = images.copy()
    spoilt[:, 0, 0] = fault
    (limits, clean), (spoilt_limits, pixels) = read(images), read(spoilt, "spoilt")
    assert spoilt_limits == limits and (pixels[:, 1:] == clean[:, 1:]).all()
    # Nor for a model that has no range.
    alone = load_image("spoilt/1.tif", SPEC)[1:].astype(int)
    assert np.abs(alone - load_image("d/1.tif", SPEC)[1:]).max() <= 1


@pytest.mark.parametrize(
    ("images", "mark", "tagged", "rows"),
    [
        (FRACTIONS, -9999, True, 20),
        (FRACTIONS, -9999, False, 20),
        (FRACTIONS, 2.5, True, 20),
        (FRACTIONS, -500, False, 3),
        (TWELVE_BITS, 65535, True, 20),
    ],
)
def test_an_area_without_data_is_black_and_is_not_measured(images, mark, tagged, rows):
    marked = images.copy()
    marked[:, :rows] = mark
    _, pixels = read(marked, tiffinfo={42113: str(mark)} if tagged else {})
    assert (pixels[:, rows:] == X[:, rows:]).all() and not pixels[:, :rows].any()


def test_one_spoilt_frame_or_damaged_file_does_not_set_the_range():
    listing = listing_of([*TWELVE_BITS, X[0] * np.uint16(257)])
    Path("d/0.tif").write_bytes(Path("d/0.tif").read_bytes()[:500])
    assert pixel_range(listing, SILENT) == (0, 4095)


def test_a_set_may_mix_depths():
    _, pixels = read([*X[:8], *TWELVE_BITS[8:12], *FRACTIONS[12:]])
    assert (pixels == X).all()


def test_floats_in_two_scales_are_refused_with_the_setting_named():
    with pytest.raises(DataError, match=r"d/0.tif has values in 0..1.*data.range=\[0,255\]"):
        read([*FRACTIONS, *X.astype("f4")])


def test_files_are_measured_once(monkeypatch):
    listing = listing_of(TWELVE_BITS)
    limits = pixel_range(listing, SILENT)
    monkeypatch.setattr(files, "decoded", pytest.fail)
    assert pixel_range(listing, SILENT) == limits


@pytest.mark.parametrize("limits", [None, (0, 1), (0, 4095)])
def test_a_model_reads_a_picture_in_plainly_other_units(limits):
    paths = listing_of([X[1], TWELVE_BITS[1], FRACTIONS[1]]).images
    for pixels in load_images(paths, ImageSpec(28, 28, 1, range=limits)):
        assert (pixels[..., 0] == X[1]).all()


WRITERS = {
    "png": lambda path, rgb: Path(path).write_bytes(imagecodecs.png_encode(rgb)),
    "jp2": lambda path, rgb: Path(path).write_bytes(imagecodecs.jpeg2k_encode(rgb, level=0)),
    "tif": tifffile.imwrite,
    "lzw.tif": lambda path, rgb: tifffile.imwrite(path, rgb, compression="lzw", byteorder=">"),
    "float.tif": lambda path, rgb: tifffile.imwrite(
        path, rgb.astype("f8"), photometric="rgb" if rgb.ndim == 3 else None
    ),
    "planes.tif": lambda path, rgb: (
        tifffile.imwrite(path, rgb.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
        if rgb.ndim == 3
        else tifffile.imwrite(path, rgb)
    ),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_twelve_bits_read_the_same_in_colour_as_in_grey(kind):
    grey = TWELVE_BITS[1, :, :20].copy()
    grey[0, 0] = 3000
    paths = [f"grey.{kind}", f"rgb.{kind}"]
    WRITERS[kind](paths[0], grey)
    WRITERS[kind](paths[1], np.dstack([grey, grey, grey // 2]))
    assert [native_shape(path) for path in paths] == [(28, 20, 1), (28, 20, 3)]
    limits = pixel_range(Listing([], paths[1:]), SILENT)
    in_grey, in_color = load_images(paths, ImageSpec(28, 20, 3, range=limits))
    assert in_color[0, 0].tolist() == [187, 187, 93] and (in_color == in_grey)[..., :2].all()


@pytest.mark.parametrize("kind", ["png", "tif"])
def test_sixteen_bit_opacity_is_laid_over_white(kind):
    ink = np.zeros((28, 28, 4), "u2")
    ink[..., 3] = (255 - X[1]) * np.uint16(257)
    WRITERS[kind](f"a.{kind}", ink)
    assert (load_image(f"a.{kind}", SPEC)[..., 0] == X[1]).all()


def test_a_rotated_48_bit_tiff_is_turned_upright():
    upright = np.dstack([TWELVE_BITS[1, :, :20]] * 3)
    tifffile.imwrite("a.tif", np.rot90(upright), extratags=[(274, "H", 1, 6)])
    assert native_shape("a.tif") == (28, 20, 3)
    assert (load_image("a.tif", ImageSpec(28, 20, 1))[..., 0] == X[1, :, :20]).all()


def test_a_tiff_of_many_bands_says_so():
    bands = np.zeros((28, 28, 13), "u2")
    tifffile.imwrite("a.tif", bands, photometric="minisblack", planarconfig="contig")
    assert "13 bands" in next(load_images(["a.tif"], SPEC))
