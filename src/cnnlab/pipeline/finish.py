"""Turns a trained checkpoint into a finished run: models, scores and figures."""

import sys
import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from cnnlab import backend
from cnnlab.analysis.findings import confident_mistakes
from cnnlab.config.schema import Config
from cnnlab.data.dataset import Dataset
from cnnlab.data.listing import TRAIN
from cnnlab.inference.classifier import Classifier
from cnnlab.pipeline.models import best_network, metadata
from cnnlab.pipeline.recorded_data import recorded_dataset
from cnnlab.pipeline.report import write_report
from cnnlab.pipeline.scoring import Scored, score_held_out
from cnnlab.progress import SILENT, Progress
from cnnlab.runs import folder as files
from cnnlab.runs.atomic import atomic
from cnnlab.runs.checkpoint import Checkpoint, load_checkpoint
from cnnlab.runs.folder import Run, open_run
from cnnlab.runs.history import best_index
from cnnlab.runs.record import FINISHED
from cnnlab.runs.writing import write_csv, write_json, write_record


def finish(
    run: Run,
    config: Config,
    dataset: Dataset,
    state: Checkpoint,
    temperature: float | None,
    started: float,
    progress: Progress,
) -> Run:
    from cnnlab.models.describe import describe

    best_epoch = best_index(state.history, config.train.monitor) + 1
    run = replace(run, record=replace(run.record, temperature=temperature))
    network = best_network(run, config, state)
    scored = score_held_out(_export(run, config, network, dataset), dataset, progress)
    write_json(run.folder / files.METRICS, scored.metrics)
    write_csv(run.folder / files.PREDICTIONS, files.PREDICTION_COLUMNS, scored.table())
    _draw_figures(run, config, dataset, state, scored)
    record = replace(
        run.record,
        status=FINISHED,
        finished=datetime.now(UTC).isoformat(),
        split=scored.metrics["split"],
        accuracy=scored.metrics["accuracy"],
        best_epoch=best_epoch,
        timings={
            "epochs": sum(row["seconds"] for row in state.history),
            "command": time.perf_counter() - started,
        },
        layers=describe(network),
        history=list(state.history),
    )
    run = replace(run, record=record)
    write_report(run)
    write_record(run)
    return run


def _export(run: Run, config: Config, network: object, dataset: Dataset) -> Classifier:
    from cnnlab.export.shipping import save_keras, to_onnx
    from cnnlab.models.networks import for_shipping

    model = for_shipping(config.model, network, run.record.temperature)
    content = to_onnx(model, metadata(run.record), dataset.pixels[dataset.rows[TRAIN][:8]])
    with atomic(run.folder / files.ONNX) as partial:
        partial.write_bytes(content)
    with atomic(run.folder / files.KERAS) as partial:
        save_keras(model, metadata(run.record), partial)
    return Classifier(content)


def _draw_figures(
    run: Run, config: Config, dataset: Dataset, state: Checkpoint, scored: Scored
) -> None:
    from cnnlab.reporting.charts import draw_confusion, draw_curves
    from cnnlab.reporting.grids import Tile, draw_grid, prediction_tile
    from cnnlab.reporting.page import save_thumbnails
    from cnnlab.training.augment import preview

    best_epoch = best_index(state.history, config.train.monitor) + 1
    draw_curves(run.folder / "curves.png", state.history, best_epoch)
    draw_confusion(run.folder / "confusion.png", scored.metrics)

    grid, rng = config.train.grid, np.random.default_rng(config.seed)
    count, table = grid.rows * grid.columns, scored.table()
    order = rng.permutation(len(table))
    if grid.start is not None:
        order = np.roll(np.arange(len(table)), -grid.start)
    tiles = [
        prediction_tile(dataset.pixels[scored.rows[at]], *table[at][1:]) for at in order[:count]
    ]
    title = f"Predictions on {scored.metrics['split']} images"
    draw_grid(run.folder / "predictions.png", title, tiles, grid.columns)

    wrong = [at for at, _ in confident_mistakes(run.predictions)]
    save_thumbnails(run.folder / files.MISTAKES, dataset.pixels[scored.rows[wrong]])

    rows = rng.permutation(dataset.rows[TRAIN])[:count]
    samples = zip(preview(config.augment, dataset.pixels[rows], config.seed), rows, strict=True)
    tiles = [Tile(pixels, [dataset.items[row].label]) for pixels, row in samples]
    draw_grid(
        run.folder / "samples.png", "Training images, as the model sees them", tiles, grid.columns
    )


def _finish_from_checkpoint(folder: str, temperature: str, seconds_so_far: str) -> None:
    backend.start()
    started, run = time.perf_counter() - float(seconds_so_far), open_run(Path(folder))
    dataset, state = recorded_dataset(run, run.config, SILENT), load_checkpoint(run.folder)
    finish(run, run.config, dataset, state, float(temperature) or None, started, SILENT)


if __name__ == "__main__":  # Started by a process that trained on JAX.
    _finish_from_checkpoint(*sys.argv[1:])
