"""Any Pillow mode as the 8-bit grey or RGB picture that a viewer would show."""

import io

import numpy as np
from PIL import Image


def as_viewed(image: Image.Image) -> Image.Image:
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        return _to_eight_bits(image)
    if image.mode == "LAB" or (image.mode == "CMYK" and image.info.get("icc_profile")):
        return _through_profile(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if image.mode in ("L", "RGB"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    values = np.asarray(image, dtype=np.float32)
    values = np.nan_to_num(values, posinf=0, neginf=0)
    black, top = min(float(values.min()), 0), float(values.max())
    if black < 0:
        white = max(top, black + 1e-6)
    elif image.mode == "F":
        white = 1 if top <= 1 else max(top, 255)
    else:
        # Files rarely say how many of their 16 bits they use; sensors have an even number.
        bits = max(int(top).bit_length(), 1)
        white = 2 ** (bits + bits % 2) - 1
    pixels = ((values - black) * (255 / (white - black))).round().astype(np.uint8)
    if "transparency" in image.info:
        pixels[values == image.info["transparency"]] = 255
    return Image.fromarray(pixels)


def _through_profile(image: Image.Image) -> Image.Image:
    from PIL import ImageCms

    if image.mode == "LAB":
        source = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB"))
    else:
        source = ImageCms.ImageCmsProfile(io.BytesIO(image.info["icc_profile"]))
    transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), image.mode, "RGB")
    return transform.apply(image)
