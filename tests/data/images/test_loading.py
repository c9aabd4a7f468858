import struct
import zlib
from pathlib import Path

import numpy as np
import png
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageCms, ImageOps

from cnnlab.data.images.loading import (
    SUFFIXES,
    ImageSpec,
    load_image,
    native_shape,
    open_viewed,
)
from cnnlab.data.images.many import load_images
from tests.helpers import public_data

SPEC = ImageSpec(48, 40, 3)
PHOTO = Image.open(get_sample_data("grace_hopper.jpg")).resize((160, 192))
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
GREY = np.asarray(PHOTO.convert("L"))


def distance(picture, expected=PHOTO, spec=SPEC):
    return np.abs(load_image(picture, spec).astype(int) - load_image(expected, spec)).mean()


def saved(image, name, **options):
    image.save(name, **options)
    return name


@pytest.mark.parametrize(
    "suffix", ["jpg", "JPG", "png", "bmp", "tif", "webp", "gif", "avif", "heic", "jp2", "j2k"]
)
def test_formats_are_read_by_their_content(suffix):
    from pillow_heif import register_heif_opener

    register_heif_opener()
    assert distance(saved(PHOTO, f"a.{suffix}")) < 5 and f".{suffix.lower()}" in SUFFIXES
    assert distance(Path(f"a.{suffix}").rename("wrong.png")) < 5


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.avif"])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_exif_orientation_is_undone(orientation, name, mode):
    turns = Image.Transpose
    stored = [None, turns.FLIP_LEFT_RIGHT, turns.ROTATE_180, turns.FLIP_TOP_BOTTOM]
    stored += [turns.TRANSPOSE, turns.ROTATE_90, turns.TRANSVERSE, turns.ROTATE_270]
    exif = Image.Exif()
    exif[0x0112] = orientation
    image = PHOTO if orientation == 1 else PHOTO.transpose(stored[orientation - 1])
    assert distance(saved(image.convert(mode), name, exif=exif), PHOTO.convert(mode)) < 3
    assert native_shape(name)[:2] == GREY.shape


def test_a_png_may_give_its_orientation_after_its_pixels():
    exif = Image.Exif()
    exif[0x0112] = 6
    name = saved(PHOTO.transpose(Image.Transpose.ROTATE_90), "a.png")
    *chunks, end = png.Reader(bytes=Path(name).read_bytes()).chunks()
    with Path(name).open("wb") as file:
        png.write_chunks(file, [*chunks, (b"eXIf", exif.tobytes()[6:]), end])
    assert distance(name) == 0 and native_shape(name) == (*GREY.shape, 3)


@pytest.mark.parametrize(
    "tag", [(0x011A, 2, 3, b"72"), (0x8769, 2, 3, b"no"), (0x0128, 2, 2, b"x")]
)
def test_a_mistyped_exif_tag_does_not_spoil_a_rotated_photo(tag):
    entries = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack("<HHI4s", *tag)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    assert distance(saved(PHOTO.transpose(Image.Transpose.ROTATE_90), "a.jpg", exif=exif)) < 3
    assert native_shape("a.jpg") == (*GREY.shape, 3)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_none_of_its_picture(progressive):
    whole = Path(saved(PHOTO, "whole.jpg", progressive=progressive)).read_bytes()
    for lost in (1, 2, 40, 1000):
        Path(f"{lost}.jpg").write_bytes(whole[:-lost])
    assert distance("1.jpg", "whole.jpg") == distance("2.jpg", "whole.jpg") == 0
    assert all("truncated" in reason for reason in load_images(["40.jpg", "1000.jpg"], SPEC))


@pytest.mark.parametrize("mode", ["CMYK", "RGB", "L"])
@pytest.mark.parametrize("profile", [SRGB, b"not a profile", SRGB[:200]], ids=len)
def test_a_profile_that_cannot_apply_or_is_srgb_changes_nothing(mode, profile):
    image = PHOTO.convert(mode)
    assert distance(saved(image, "a.jpg", icc_profile=profile), saved(image, "b.jpg")) == 0


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.webp"])
def test_a_wide_gamut_profile_is_converted_to_srgb(name):
    # Display P3 is sRGB with other primaries, here adapted to D50 as profiles hold them.
    primaries = (0.5151, 0.2412, -0.001), (0.292, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)
    p3 = bytearray(SRGB)
    for tag, xyz in zip((b"rXYZ", b"gXYZ", b"bXYZ"), primaries, strict=True):
        (offset,) = struct.unpack_from(">I", p3, p3.index(tag) + 4)
        struct.pack_into(">3i", p3, offset + 8, *(round(value * 65536) for value in xyz))
    # This is how pure sRGB red is written in Display P3.
    saved(Image.new("RGB", (90, 30), (234, 51, 35)), name, icc_profile=bytes(p3), lossless=True)
    padded = load_image(name, ImageSpec(30, 30, 3, "pad"))
    assert padded[15, 15] == pytest.approx((255, 0, 0), abs=10) and (padded[0] == 128).all()
    assert load_image(name, ImageSpec(4, 4, 1)).mean() == pytest.approx(0.299 * 255, abs=7)
    assert open_viewed(name, 30).getpixel((0, 0)) == pytest.approx((255, 0, 0), abs=10)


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


def public_samples(pattern):
    paths = sorted(public_data("image-formats").glob(pattern))
    assert paths, f"No public sample matches {pattern}."
    return paths


def test_every_public_sample_reads_as_an_independent_decoder_does():
    folder = public_data("image-formats")
    for path in public_samples("pngsuite/*.png"):
        width, height, rows, info = png.Reader(bytes=path.read_bytes()).asDirect()
        values = np.reshape(list(rows), (height, width, -1)) / (2 ** info["bitdepth"] - 1)
        color, alpha = (values[..., :-1], values[..., -1:]) if info["alpha"] else (values, 1)
        expected = 255 * (color * alpha + 1 - alpha)
        got = load_image(path, ImageSpec(height, width, 3))
        assert np.abs(got - expected).mean() < 1.5, path.name
    for path in public_samples("exif-orientation/*.jpg"):
        assert distance(path, path.with_stem(path.stem[:-1] + "1")) < 3, path.name
    for path in public_samples("other/hopper.*"):
        assert distance(path, path.with_suffix(".png")) < 5, path.name
    for path in public_samples("other/*.*"):
        flat = path.name in ("lab.tif", "multipage.tiff")
        assert flat or np.ptp(load_image(path, ImageSpec(64, 64, 3))) > 50, path.name
    assert load_image(folder / "other/lab.tif", SPEC).min() > 250
