"""What the pages share: templates that escape users' text, and embedded pictures."""

import base64
import io
from pathlib import Path

import jinja2
from PIL import Image

from cnnlab.data.images.loading import ImageSpec, Pixels, load_image
from cnnlab.reporting.console import percent

_WIDEST = 1400


def filled(template: str, **values: object) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"percent": percent, "grouped": "{:,}".format}
    return environment.get_template(template).render(values)


def thumbnail(pixels: Pixels, side: int) -> Image.Image:
    blocky = max(side // max(pixels.shape[:2]), 1)
    enlarged = pixels.repeat(blocky, axis=0).repeat(blocky, axis=1)
    return Image.fromarray(load_image(enlarged, ImageSpec(side, side, 3, "pad")))


def embedded(image: Image.Image) -> str:
    image.thumbnail((_WIDEST, _WIDEST))
    content = io.BytesIO()
    image.save(content, "JPEG", quality=88, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
