"""Any 8-bit Pillow mode as the grey or sRGB picture that a viewer would show."""

import io
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

_SAME_COLOR = 2  # Levels by which the many sRGB profiles differ from each other.


def grey_or_rgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """The profile of an RGB picture is left to `in_srgb`, which is quicker once it is small."""
    if image.mode in ("LAB", "CMYK") and (transform := _to_srgb(profile, image.mode)):
        return transform.apply(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if image.mode in ("L", "RGB"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def rgb_profile(image: Image.Image, profile: bytes | None) -> bytes | None:
    """Return the profile if `in_srgb` has to apply it to this picture."""
    in_rgb = image.mode in ("RGB", "RGBA", "RGBX", "P")
    return profile if in_rgb and _to_srgb(profile, "RGB") else None


def in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    transform = _to_srgb(profile, "RGB")
    return transform.apply(image) if transform else image


@lru_cache(maxsize=32)
def _to_srgb(profile: bytes | None, mode: str) -> ImageCmsTransform | None:
    """Return None for sRGB itself, and for a profile that is damaged or is another mode's."""
    if not profile and mode != "LAB":
        return None
    from PIL import ImageCms

    try:
        source = ImageCms.createProfile("LAB") if mode == "LAB" else io.BytesIO(profile or b"")
        # Without its cache of the last pixel, a transform can be shared by threads.
        transform = ImageCms.ImageCmsTransform(
            ImageCms.ImageCmsProfile(source),
            ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE,
        )
    except OSError, TypeError, ValueError:
        return None
    if mode != "RGB":
        return transform
    swatches = np.indices((5, 5, 5)).reshape(3, -1).T[None] * 50 + 25
    moved = np.asarray(transform.apply(Image.fromarray(swatches.astype(np.uint8)))) - swatches
    return transform if np.abs(moved).max() > _SAME_COLOR else None
