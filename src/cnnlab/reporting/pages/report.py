"""`report.html`: one file that needs no network and runs no script."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from cnnlab.analysis.metrics import Metrics
from cnnlab.data.images.loading import Pixels
from cnnlab.reporting.findings import Finding
from cnnlab.reporting.pages.parts import embedded, filled, thumbnail
from cnnlab.reporting.scores import cards, caveats, class_rows, layer_rows
from cnnlab.runs import folder as files
from cnnlab.runs.atomic import atomic
from cnnlab.runs.folder import Run

_THUMBNAIL = 112
_CONFUSIONS = 8


def save_thumbnails(path: Path, images: Pixels) -> None:
    """Keep the mistakes as a strip in the run, so that the page can be rebuilt without the data."""
    strip = Image.new("RGB", (_THUMBNAIL * max(len(images), 1), _THUMBNAIL), "white")
    for index, pixels in enumerate(images):
        strip.paste(thumbnail(pixels, _THUMBNAIL), (index * _THUMBNAIL, 0))
    with atomic(path) as partial:
        strip.save(partial)


def render(run: Run, findings: Sequence[Finding], mistakes: Sequence[dict[str, str]]) -> str:
    strip, metrics = _thumbnails(run), run.metrics
    boxes = [(at * _THUMBNAIL, 0, (at + 1) * _THUMBNAIL, _THUMBNAIL) for at in range(len(mistakes))]
    names = ["confusion", "predictions", "samples"]
    names += [name for name in ("curves", "siblings") if (run.folder / f"{name}.png").exists()]
    return filled(
        "report.html",
        name=run.folder.resolve().name,
        source=Path(run.record.source).name,
        record=run.record,
        metrics=metrics,
        cards=cards(metrics),
        caveats=caveats(metrics),
        findings=findings,
        mistakes=[
            (row, embedded(strip.crop(box))) for row, box in zip(mistakes, boxes, strict=True)
        ],
        figures={name: embedded(_picture(run, f"{name}.png")) for name in names},
        confusions=_commonest_confusions(metrics) if "confusion" in metrics else [],
        classes=class_rows(metrics),
        layers=layer_rows(run.record.layers),
        config=run.content(files.CONFIG).decode(errors="replace"),
    )


def _thumbnails(run: Run) -> Image.Image:
    # In format 1, mistakes.png is the strip.
    if not (run.folder / files.THUMBNAILS).exists():
        strip = _picture(run, files.MISTAKES)
        if strip.height == _THUMBNAIL:
            return strip
    return _picture(run, files.THUMBNAILS)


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
