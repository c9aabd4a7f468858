"""`report.html`: one file that needs no network and runs no script."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image

from cnnlab.analysis.metrics import Metrics
from cnnlab.data.images.loading import ImageSpec, Pixels, load_image
from cnnlab.reporting.console import percent
from cnnlab.reporting.findings import Finding
from cnnlab.reporting.scores import cards, caveats, class_rows, layer_rows
from cnnlab.runs import folder as files
from cnnlab.runs.atomic import atomic
from cnnlab.runs.folder import Run

_THUMBNAIL, _WIDEST = 112, 1400
_CONFUSIONS = 8


def save_thumbnails(path: Path, images: Pixels) -> None:
    """Keep the mistakes as a strip in the run, so that the page can be rebuilt without the data."""
    strip = Image.new("RGB", (_THUMBNAIL * max(len(images), 1), _THUMBNAIL), "white")
    for index, pixels in enumerate(images):
        blocky = max(_THUMBNAIL // max(pixels.shape[:2]), 1)
        enlarged = pixels.repeat(blocky, axis=0).repeat(blocky, axis=1)
        thumbnail = load_image(enlarged, ImageSpec(_THUMBNAIL, _THUMBNAIL, 3, "pad"))
        strip.paste(Image.fromarray(thumbnail), (index * _THUMBNAIL, 0))
    with atomic(path) as partial:
        strip.save(partial)


def render(run: Run, findings: Sequence[Finding], mistakes: Sequence[dict[str, str]]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"percent": percent, "grouped": "{:,}".format}
    template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    strip, metrics = _picture(run, files.MISTAKES), run.metrics
    boxes = [(at * _THUMBNAIL, 0, (at + 1) * _THUMBNAIL, _THUMBNAIL) for at in range(len(mistakes))]
    names = ["confusion", "predictions", "samples"]
    names += [name for name in ("curves", "siblings") if (run.folder / f"{name}.png").exists()]
    return template.render(
        name=run.folder.resolve().name,
        source=Path(run.record.source).name,
        record=run.record,
        metrics=metrics,
        cards=cards(metrics),
        caveats=caveats(metrics),
        findings=findings,
        mistakes=[
            (row, _embedded(strip.crop(box))) for row, box in zip(mistakes, boxes, strict=True)
        ],
        figures={name: _embedded(_picture(run, f"{name}.png")) for name in names},
        confusions=_commonest_confusions(metrics) if "confusion" in metrics else [],
        classes=class_rows(metrics),
        layers=layer_rows(run.record.layers),
        config=run.content(files.CONFIG).decode(errors="replace"),
    )


def _commonest_confusions(metrics: Metrics) -> list[list[str]]:
    names, counts = list(metrics["per_class"]), np.array(metrics["confusion"])
    np.fill_diagonal(counts, 0)
    cells = np.unravel_index(
        np.argsort(-counts, axis=None, kind="stable")[:_CONFUSIONS], counts.shape
    )
    rows = [
        [names[a], names[b], f"{counts[a, b]:,}"]
        for a, b in zip(*cells, strict=True)
        if counts[a, b]
    ]
    return [["True class", "Taken for", "Images"], *rows]


def _picture(run: Run, name: str) -> Image.Image:
    with files.reading(run.folder / name) as path, Image.open(path, formats=["PNG"]) as image:
        return image.convert("RGB")


def _embedded(image: Image.Image) -> str:
    image.thumbnail((_WIDEST, _WIDEST))
    content = io.BytesIO()
    image.save(content, "JPEG", quality=88, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
