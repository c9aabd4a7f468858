import struct
import zlib
from pathlib import Path

import numpy as np
import png
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageCms, ImageOps

from cnnlab.data.images.loading import ImageSpec, load_image, load_images, open_viewed
from tests.helpers import public_data

SPEC = ImageSpec(48, 40, 3)
PHOTO = Image.open(get_sample_data("grace_hopper.jpg")).resize((160, 192))
GREY = np.asarray(PHOTO.convert("L"))


def distance(picture, expected=PHOTO, spec=SPEC):
    return np.abs(load_image(picture, spec).astype(int) - load_image(expected, spec)).mean()


def saved(image, name, **options):
    image.save(name, **options)
    return name


@pytest.mark.parametrize(
    "suffix", ["jpg", "JPG", "png", "bmp", "tif", "webp", "gif", "avif", "heic"]
)
def test_formats_are_read_by_their_content(suffix):
    from pillow_heif import register_heif_opener

    register_heif_opener()
    assert distance(saved(PHOTO, f"a.{suffix}")) < 5
    assert distance(Path(f"a.{suffix}").rename("wrong.png")) < 5


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_undone(orientation):
    turns = Image.Transpose
    stored = [None, turns.FLIP_LEFT_RIGHT, turns.ROTATE_180, turns.FLIP_TOP_BOTTOM]
    stored += [turns.TRANSPOSE, turns.ROTATE_90, turns.TRANSVERSE, turns.ROTATE_270]
    exif = Image.Exif()
    exif[0x0112] = orientation
    image = PHOTO if orientation == 1 else PHOTO.transpose(stored[orientation - 1])
    assert distance(saved(image, "a.jpg", exif=exif)) < 3


def test_colour_modes_look_as_in_a_viewer():
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    lab = ImageCms.buildTransform(*profiles, "RGB", "LAB").apply(PHOTO)
    for image in (PHOTO.convert("CMYK"), PHOTO.quantize(), lab):
        for spec in (SPEC, ImageSpec(48, 40, 1)):
            assert distance(saved(image, "a.tif"), spec=spec) < 3
    assert distance(saved(PHOTO.convert("1"), "a.png"), GREY) < 6


def test_transparency_is_laid_over_white():
    ink = Image.merge("RGBA", [Image.new("L", PHOTO.size)] * 3 + [Image.fromarray(255 - GREY)])
    assert distance(saved(ink, "a.png"), GREY) < 1


@pytest.mark.parametrize(
    ("scale", "dtype"), [(257, "<u2"), (257, ">u2"), (16, "<u2"), (1 / 255, "f4"), (1, "f4")]
)
def test_deep_images_keep_their_contrast(scale, dtype):
    image = Image.fromarray((GREY.astype(float) * scale).astype(dtype))
    assert distance(saved(image, "a.tif"), GREY) < 1


def test_an_animation_gives_its_first_frame():
    name = saved(PHOTO, "a.gif", save_all=True, append_images=[ImageOps.invert(PHOTO)])
    assert distance(name) < 5


@pytest.mark.filterwarnings("error::PIL.Image.DecompressionBombWarning")
def test_a_50_megapixel_photo_is_decoded_small():
    name = saved(PHOTO.resize((6500, 7800), Image.Resampling.NEAREST), "big.jpg")
    assert max(open_viewed(name, 224).size) < 1000
    assert distance(name) < 3


def test_unreadable_files_are_named_and_the_others_go_on():
    whole = Path(saved(PHOTO, "good.jpg")).read_bytes()
    huge = bytearray(Path(saved(PHOTO, "a.png")).read_bytes())
    huge[16:24] = struct.pack(">II", 50_000, 50_000)
    huge[29:33] = struct.pack(">I", zlib.crc32(huge[12:29]))
    files = {"cut.jpg": whole[:2000], "empty.jpg": b"", "text.jpg": b"hello", "huge.png": huge}
    for name, content in files.items():
        Path(name).write_bytes(content)
    *reasons, good = load_images([*files, "missing.jpg", "good.jpg"], SPEC)
    words = ["truncated", "empty", "not an image", "300 megapixels", "no such file"]
    assert all(word in reason for word, reason in zip(words, reasons, strict=True))
    assert good.shape == SPEC.shape


def test_only_crop_cuts_anything_off():
    wide = np.zeros((20, 80), np.uint8)
    wide[:, :8] = 255
    fitted = {
        fit: load_image(wide, ImageSpec(20, 20, 1, fit)) for fit in ("stretch", "pad", "crop")
    }
    assert fitted["stretch"][:, 0].min() > 200
    assert fitted["pad"][10, 0] > 200 and fitted["pad"][0, 0] == 128
    assert fitted["crop"].max() == 0


def test_every_public_sample_reads_as_an_independent_decoder_does():
    folder = public_data("image-formats")
    for path in folder.glob("pngsuite/*.png"):
        width, height, rows, info = png.Reader(bytes=path.read_bytes()).asDirect()
        values = np.reshape(list(rows), (height, width, -1)) / (2 ** info["bitdepth"] - 1)
        color, alpha = (values[..., :-1], values[..., -1:]) if info["alpha"] else (values, 1)
        expected = 255 * (color * alpha + 1 - alpha)
        got = load_image(path, ImageSpec(height, width, 3))
        assert np.abs(got - expected).mean() < 1.5, path.name
    for path in folder.glob("exif-orientation/*.jpg"):
        assert distance(path, path.with_stem(path.stem[:-1] + "1")) < 3, path.name
    for path in folder.glob("other/hopper.*"):
        assert distance(path, path.with_suffix(".png")) < 5, path.name
    for path in folder.glob("other/*.*"):
        flat = path.name in ("lab.tif", "multipage.tiff")
        assert flat or np.ptp(load_image(path, ImageSpec(64, 64, 3))) > 50, path.name
    assert load_image(folder / "other/lab.tif", SPEC).min() > 250
