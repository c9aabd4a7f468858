"""Turns a trained checkpoint into a finished run: models, scores and figures."""

import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from cnnlab import backend
from cnnlab.analysis import familiarity
from cnnlab.config.schema import Config
from cnnlab.data.dataset import Dataset
from cnnlab.data.images.loading import Pixels
from cnnlab.data.listing import TRAIN, VALIDATION
from cnnlab.data.splitting.sampling import Rows, stratified_cap
from cnnlab.errors import RunError
from cnnlab.inference.classifier import Classifier
from cnnlab.pipeline.models import calibration_of, metadata, network_of, shipping_model
from cnnlab.pipeline.scoring import Scored
from cnnlab.progress import SILENT
from cnnlab.reporting.findings import confident_mistakes, findings
from cnnlab.runs import folder as files
from cnnlab.runs.atomic import atomic, write_text
from cnnlab.runs.checkpoint import Checkpoint
from cnnlab.runs.examples import sample, save_examples
from cnnlab.runs.folder import Run
from cnnlab.runs.record import FINISHED, LayerRow
from cnnlab.runs.writing import write_array, write_csv, write_json, write_record
from cnnlab.tasks.registry import TASKS
from cnnlab.tasks.task import Floats

# bfloat16 alone moves a small MobileNet's probabilities by 0.05 on average, and by 0.2 at most.
_MEAN_GAP, _WIDE_GAP, _WIDE_SHARE = 0.1, 0.25, 0.05


def export_models(
    run: Run, dataset: Dataset, rows: Rows, logits: Floats, features: Floats | None
) -> tuple[Run, Classifier]:
    """Write the models only if they give what training computed: `logits`, for `rows`.

    `features` are those of the training images, if training has them.
    """
    from cnnlab.export.summary import with_summary

    images = dataset.pixels[dataset.rows[TRAIN][:8]]
    onnx, keras, layers = backend.on_tensorflow(_convert, run, images)
    classifier = Classifier(onnx)
    trained = classifier.task.probabilities(calibration_of(run.record).applied(logits))
    gaps = np.abs(classifier.probabilities(dataset.pixels, rows) - trained).max(axis=1)
    if not (gaps.mean() <= _MEAN_GAP and (gaps > _WIDE_GAP).mean() <= _WIDE_SHARE):
        raise RunError(
            f"The exported model is not the one that was trained: its probabilities differ by "
            f"{gaps.mean():.2f} on average, so it is not kept. Train again from "
            f"{run.folder / files.CONFIG} with --set runtime.precision=float32."
        )
    summary = classifier.summary = _summary(classifier, dataset, features)
    if features is not None:
        parts = np.array_split(features, len(features) // 4096 + 1)
        places = np.concatenate([summary.coordinates(part) for part in parts])
        write_array(run.folder / files.TRAINING_PLACES, places.astype(np.float16))
    save_examples(run.folder, dataset)
    for name, content in ((files.ONNX, with_summary(onnx, summary)), (files.KERAS, keras)):
        with atomic(run.folder / name) as partial:
            partial.write_bytes(content)
    return replace(run, record=replace(run.record, layers=layers)), classifier


def _summary(classifier: Classifier, dataset: Dataset, known: Floats | None) -> familiarity.Summary:
    def features(rows: Rows) -> Floats:
        return classifier.outputs(dataset.pixels, rows, lambda all_of_them: all_of_them)[1]

    rows, unseen = dataset.rows[TRAIN], dataset.rows[VALIDATION][:0]
    if known is None:  # The network has learnt its training images, so they look too familiar.
        unseen = sample(dataset, VALIDATION, familiarity.SAMPLE // 2)
    some = stratified_cap(dataset.labels[rows].tolist(), familiarity.SAMPLE - len(unseen), 0)
    trained = features(rows[some]) if known is None else known[some]
    others = features(unseen) if len(unseen) else trained[:0]
    return familiarity.summarise(trained, dataset.groups[rows[some]], others)


def _convert(run: Run, images: Pixels) -> tuple[bytes, bytes, list[LayerRow]]:
    from cnnlab.export.shipping import to_keras, to_onnx
    from cnnlab.models.describe import describe
    from cnnlab.models.networks import with_features

    (network, _), about = network_of(run, SILENT), metadata(run.record)
    model = shipping_model(run, network)
    return (
        to_onnx(with_features(model, network), about, images),
        to_keras(model, about),
        describe(network),
    )


def write_results(
    run: Run, config: Config, state: Checkpoint, scored: Scored, started: float
) -> Run:
    write_json(run.folder / files.METRICS, scored.metrics)
    write_csv(run.folder / files.PREDICTIONS, files.PREDICTION_COLUMNS, scored.table)
    write_array(run.folder / files.PROBABILITIES, scored.probabilities)
    if scored.places is not None:
        write_array(run.folder / files.SCORED_PLACES, scored.places.astype(np.float16))
    _draw_figures(run, config, state, scored)
    seconds = time.perf_counter() - started
    record = replace(
        run.record,
        status=FINISHED,
        finished=datetime.now(UTC).isoformat(),
        split=scored.metrics["split"],
        score=scored.metrics[TASKS[run.record.task].score],
        timings={"epochs": sum(row["seconds"] for row in state.history), "command": seconds},
        history=list(state.history),
    )
    run = replace(run, record=record)
    write_report(run)
    write_record(run)
    return run


def _draw_figures(run: Run, config: Config, state: Checkpoint, scored: Scored) -> None:
    from cnnlab.reporting.charts import draw_classes, draw_curves
    from cnnlab.reporting.grids import Tile, draw_grid, draw_siblings, prediction_tile
    from cnnlab.reporting.pages.report import save_thumbnails
    from cnnlab.training.augment import preview

    dataset = scored.dataset
    kept, monitor = run.record.best_epoch or 0, config.train.monitor
    draw_curves(run.folder / "curves.png", state.history, kept, monitor, len(dataset.classes))
    draw_classes(run.folder / "confusion.png", scored.metrics)

    grid, rng = config.train.grid, np.random.default_rng(config.seed)
    count, table = grid.rows * grid.columns, scored.table
    order = rng.permutation(len(table))
    if grid.start is not None:
        order = np.roll(np.arange(len(table)), -grid.start)
    wrong = [at for at, _ in confident_mistakes(run.predictions)]
    for name, title, shown in (
        ("predictions.png", f"Predictions on {scored.metrics['split']} images", order[:count]),
        (files.MISTAKES, "The most confident mistakes" if wrong else "No mistakes", wrong),
    ):
        tiles = [prediction_tile(dataset.pixels[scored.rows[at]], *table[at][1:]) for at in shown]
        draw_grid(run.folder / name, title, tiles, grid.columns)
    save_thumbnails(run.folder / files.THUMBNAILS, dataset.pixels[scored.rows[wrong]])

    draw_siblings(run.folder / files.SIBLINGS, dataset)

    rows = rng.permutation(dataset.rows[TRAIN])[:count]
    samples = zip(preview(config.augment, dataset.pixels[rows], config.seed), rows, strict=True)
    tiles = [Tile(pixels, [dataset.items[row].label]) for pixels, row in samples]
    draw_grid(
        run.folder / "samples.png", "Training images, as the model sees them", tiles, grid.columns
    )


def write_report(run: Run) -> Path:
    from cnnlab.reporting.pages.report import render

    run.require_finished()
    found = findings(run.record.history, run.metrics, run.config)
    mistakes = [row for _, row in confident_mistakes(run.predictions)]
    write_text(run.folder / files.REPORT, render(run, found, mistakes))
    return run.folder / files.REPORT
