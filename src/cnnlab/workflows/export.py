"""Writes a run's model for another runtime, and proves the file before keeping it."""

import math
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from cnnlab.analysis.metrics import score
from cnnlab.data.dataset import Dataset
from cnnlab.data.images.loading import Pixels
from cnnlab.data.listing import TRAIN
from cnnlab.data.splitting.sampling import Rows, stratified_cap
from cnnlab.errors import ConfigError, RunError
from cnnlab.inference.classifier import Classifier, Probabilities
from cnnlab.pipeline.models import classifier_of, metadata, network_of
from cnnlab.pipeline.recorded_data import recorded_dataset
from cnnlab.progress import SILENT, Progress
from cnnlab.runs.atomic import PARTIAL_PREFIX
from cnnlab.runs.folder import ONNX, Run

Runner = Callable[[Pixels], Any]
_SUFFIXES = {"onnx": ".onnx", "litert": ".tflite", "savedmodel": "", "keras": ".keras"}
_CALIBRATION_IMAGES, _CHECKED_IMAGES = 200, 10_000
_FLOAT_TOLERANCE, _LEAST_INT8_AGREEMENT = 0.005, 0.8


@dataclass(frozen=True)
class Exported:
    path: Path
    size: int
    latency: float
    """Seconds for one image."""
    images: int
    agreement: float
    accuracy_change: float
    recall_changes: dict[str, float]


def default_path(run: Run, kind: str, int8: bool) -> Path:
    ending = "-savedmodel" if kind == "savedmodel" else "-int8" * int8 + _SUFFIXES[kind]
    return Path(run.folder.resolve().name + ending)


def export(run: Run, kind: str, int8: bool, out: Path, progress: Progress = SILENT) -> Exported:
    _check_request(run, kind, int8, out)
    dataset, source = recorded_dataset(run, progress), classifier_of(run, progress)
    rows = _sample(dataset, dataset.scored_split, _CHECKED_IMAGES)
    calibration = dataset.pixels[_sample(dataset, TRAIN, _CALIBRATION_IMAGES)] if int8 else None
    expected = source.probabilities(dataset.pixels, rows, progress)
    with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=out.parent) as folder:
        draft = Path(folder, "model" + _SUFFIXES[kind]).absolute()
        with progress.task(f"Converting to {kind}"):
            runner = _write(run, kind, calibration, draft)
        got = _run_all(runner, dataset.pixels, rows, progress)
        agreement = float((got.argmax(axis=1) == expected.argmax(axis=1)).mean())
        close = np.abs(got - expected).max() <= _FLOAT_TOLERANCE
        if not (agreement >= _LEAST_INT8_AGREEMENT if int8 else close):
            fix = " This model does not suit 8 bits: leave out --int8." if int8 else ""
            raise RunError(
                f"The {kind} model differs from the run's (the same class for {agreement:.1%} of "
                f"images), so it is not kept.{fix}"
            )
        latency = _latency(runner, dataset.pixels[rows[:1]])
        if out.is_dir():
            out.rename(Path(folder, "replaced"))
        draft.replace(out)
    before, after = (score(p, dataset.labels[rows], dataset.classes) for p in (expected, got))
    changes = {
        name: after["per_class"][name]["recall"] - row["recall"]
        for name, row in before["per_class"].items()
        if row["count"]
    }
    size = sum(file.stat().st_size for file in (out, *out.rglob("*")) if file.is_file())
    return Exported(
        out, size, latency, len(rows), agreement, after["accuracy"] - before["accuracy"], changes
    )


def _check_request(run: Run, kind: str, int8: bool, out: Path) -> None:
    run.require_finished()
    if int8 and kind not in ("onnx", "litert"):
        raise ConfigError("--int8 is for the onnx and litert formats.")
    if kind == "litert" and find_spec("ai_edge_litert") is None:
        raise ConfigError("Checking a LiteRT file needs its runtime: pip install ai-edge-litert")
    if _SUFFIXES[kind] not in ("", out.suffix):
        raise ConfigError(f"{out} should end in {_SUFFIXES[kind]}.")
    if out.is_dir() and not (kind == "savedmodel" and (out / "saved_model.pb").exists()):
        raise ConfigError(f"{out} is a folder with other contents, which is never replaced.")
    if out.exists() and (out.parent / "run.json").exists() and out.stem == "model":
        raise ConfigError(f"{out} belongs to a run, whose model never changes.")


def _sample(dataset: Dataset, split: str, limit: int) -> Rows:
    rows = dataset.rows[split]
    return rows[stratified_cap(dataset.labels[rows].tolist(), limit, 0)]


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
    from cnnlab.models.networks import for_shipping

    model = for_shipping(run.config.model, network, run.record.temperature)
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
