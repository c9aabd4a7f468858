"""Writes a run's model for another runtime, and proves the file before keeping it."""

import math
import os
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from cnnlab.data.images.loading import ImageSpec, Pixels
from cnnlab.data.labels import Targets
from cnnlab.data.listing import TRAIN
from cnnlab.data.splitting.sampling import Rows
from cnnlab.errors import CnnlabError, ConfigError, RunError
from cnnlab.inference.classifier import Classifier, Probabilities
from cnnlab.pipeline.models import classifier_of, metadata, network_of, shipping_model
from cnnlab.pipeline.recorded_data import recorded_dataset
from cnnlab.progress import SILENT, Progress
from cnnlab.runs.atomic import rename_folder, replace_file, staging_folder
from cnnlab.runs.examples import load_examples, sample
from cnnlab.runs.folder import EXAMPLES, ONNX, Run

Runner = Callable[[Pixels], Any]
_SUFFIXES = {"onnx": ".onnx", "litert": ".tflite", "savedmodel": "", "keras": ".keras"}
_CALIBRATION_IMAGES, _CHECKED_IMAGES = 200, 10_000
_SAVEDMODEL_MARK = "assets.extra/cnnlab.json"
_SAVEDMODEL_ENTRY = re.compile(
    r"(saved_model|fingerprint)\.pb|assets|assets\.extra(/cnnlab\.json)?"
    r"|variables(/variables\.(index|data-\d+-of-\d+))?"
)
_FLOAT_TOLERANCE, _LEAST_INT8_AGREEMENT = 0.005, 0.8


@dataclass(frozen=True)
class Exported:
    path: Path
    size: int
    latency: float
    """Seconds for one image."""
    images: int
    agreement: float
    score_title: str
    score_change: float
    recall_changes: dict[str, float]


def default_path(run: Run, kind: str, int8: bool) -> Path:
    ending = "-savedmodel" if kind == "savedmodel" else "-int8" * int8 + _SUFFIXES[kind]
    return Path(run.folder.resolve().name + ending)


def export(run: Run, kind: str, int8: bool, out: Path, progress: Progress = SILENT) -> Exported:
    _check_request(run, kind, int8, out)
    (training, pixels, rows, truth), source = (
        _images(run, int8, progress),
        classifier_of(run, progress),
    )
    expected = source.probabilities(pixels, rows, progress)
    with staging_folder(out.parent) as folder:
        draft = Path(folder, "model" + _SUFFIXES[kind]).absolute()
        with progress.task(f"Converting to {kind}"):
            runner = _write(run, kind, training if int8 else None, draft)
        got = _run_all(runner, pixels, rows, progress)
        answers = source.decide(expected), source.decide(got)
        agreement = float(np.equal(*answers).all(axis=1).mean())
        close = np.abs(got - expected).max() <= _FLOAT_TOLERANCE
        if not (agreement >= _LEAST_INT8_AGREEMENT if int8 else close):
            fix = " This model does not suit 8 bits: leave out --int8." if int8 else ""
            raise RunError(
                f"The {kind} model differs from the run's (the same answer for {agreement:.1%} of "
                f"images), so it is not kept.{fix}"
            )
        latency = _latency(runner, pixels[rows[:1]])
        if out.is_dir():
            rename_folder(out, folder / "replaced")
        replace_file(draft, out)
    size = sum(file.stat().st_size for file in (out, *out.rglob("*")) if file.is_file())
    changes = _changes(source, expected, got, truth) if int8 else (0.0, {})
    return Exported(out, size, latency, len(rows), agreement, source.task.score_title, *changes)


def _changes(
    source: Classifier, expected: Probabilities, got: Probabilities, truth: Targets
) -> tuple[float, dict[str, float]]:
    task, separate = source.task, np.arange(len(truth))
    before, after = (
        task.scores(one, source.decide(one), truth, separate, source.classes)
        for one in (expected, got)
    )
    recalls = {
        name: after["per_class"][name]["recall"] - row["recall"]
        for name, row in before["per_class"].items()
        if row["count"]
    }
    return after[task.score] - before[task.score], recalls


def _check_request(run: Run, kind: str, int8: bool, out: Path) -> None:
    run.require_finished()
    if int8 and kind not in ("onnx", "litert"):
        raise ConfigError("--int8 is for the onnx and litert formats.")
    if kind == "litert" and find_spec("ai_edge_litert") is None:
        raise ConfigError("Checking a LiteRT file needs its runtime: pip install ai-edge-litert")
    if _SUFFIXES[kind] not in ("", out.suffix):
        raise ConfigError(f"{out} should end in {_SUFFIXES[kind]}.")
    if out.is_dir() and not (kind == "savedmodel" and _is_only_an_export(out)):
        raise ConfigError(
            f"{out} holds files that cnnlab's export did not write, so it is never replaced."
        )


def _is_only_an_export(folder: Path) -> bool:
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*"))
    marked = (folder / _SAVEDMODEL_MARK).is_file() or not any(folder.iterdir())
    return marked and all(map(_SAVEDMODEL_ENTRY.fullmatch, names))


def _images(run: Run, int8: bool, progress: Progress) -> tuple[Pixels, Pixels, Rows, Targets]:
    """Return training images, other images, the rows of those to check, and their labels."""
    try:
        dataset = recorded_dataset(run, progress)
    except CnnlabError as error:
        if (run.folder / EXAMPLES).exists():
            progress.note(f"{error} The export is checked on the images that the run keeps.")
            training, pixels, truth = load_examples(run.folder)
            return training, pixels, np.arange(len(pixels)), truth
        if int8:
            raise RunError(f"{error} For --int8, this run needs its training images.") from None
        progress.note(f"{error} The export is checked on random pixels.")
        shape = 32, *ImageSpec(**run.record.image).shape
        noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        return noise, noise, np.arange(len(noise)), np.zeros((0, 0), bool)
    rows = sample(dataset, dataset.scored_split, _CHECKED_IMAGES)
    training = dataset.pixels[sample(dataset, TRAIN, _CALIBRATION_IMAGES)]
    return training, dataset.pixels, rows, dataset.targets(rows)


def _write(run: Run, kind: str, calibration: Pixels | None, path: Path) -> Runner:
    """Write the file, and return it loaded in its own runtime."""
    if kind == "onnx":
        path.write_bytes(run.content(ONNX))
        if calibration is not None:
            from cnnlab.export.quantize import quantize_onnx

            quantize_onnx(run.content(ONNX), calibration, path)
        return Classifier(path.read_bytes()).probabilities

    # Training turns oneDNN on, but it takes a hundred times as long over a single image.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    network, _ = network_of(run, SILENT)

    from cnnlab.export import formats as tf_formats
    from cnnlab.export import shipping as tf_export

    model = shipping_model(run, network)
    if kind == "litert":
        in_float = []
        if calibration is not None:
            from cnnlab.export.quantize import first_in_float

            in_float = first_in_float({row["name"]: row["parameters"] for row in run.record.layers})
        tf_formats.write_litert(model, metadata(run.record), calibration, in_float, path)
        return tf_formats.open_litert(path)
    if kind == "savedmodel":
        tf_formats.write_savedmodel(model, metadata(run.record), path)
        return tf_formats.open_savedmodel(path)
    path.write_bytes(tf_export.to_keras(model, metadata(run.record)))
    return tf_formats.open_keras(path)


def _run_all(runner: Runner, pixels: Pixels, rows: Rows, progress: Progress) -> Probabilities:
    results = []
    with progress.task("Checking", len(rows)) as advance:
        for batch in np.array_split(rows, math.ceil(len(rows) / 8)):
            results.append(runner(pixels[batch]))
            advance(len(batch))
    return np.concatenate(results)


def _latency(runner: Runner, image: Pixels) -> float:
    seconds = []
    for _ in range(15):
        started = time.perf_counter()
        runner(image)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)
