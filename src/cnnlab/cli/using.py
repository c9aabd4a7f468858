"""Commands that use a trained model."""

import sys
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cnnlab.cli import inputs, shared, streams
from cnnlab.progress import Progress

if TYPE_CHECKING:
    from cnnlab.inference.classifier import Classifier
    from cnnlab.inference.documents import Documents


@click.command()
@click.argument("run", type=shared.NAME, required=False)
@click.option(
    "--data",
    type=shared.NAME,
    metavar="PATH",
    help="Score this labelled data in place of the run's own.",
)
@shared.json_option
def evaluate(run: str | None, data: str | None, as_json: bool) -> None:
    """Show a run's scores, overall and for each class.

    \b
      cnnlab evaluate
      cnnlab evaluate runs/flowers --data new_photos/
    """
    from cnnlab.pipeline.models import choose_run
    from cnnlab.reporting.scores import evaluation
    from cnnlab.workflows.evaluate import evaluate

    progress = shared.console()
    metrics = evaluate(choose_run(run, progress), data, progress)
    if as_json:
        shared.echo_json(metrics)
    else:
        shared.echo(evaluation(metrics))


@click.command()
@click.argument("paths", type=shared.NAME, nargs=-1, required=True, metavar="PATH...")
@click.option(
    "--run",
    type=shared.NAME,
    metavar="RUN",
    help="A run or an ONNX file; by default the latest run.",
)
@shared.top_k_option
@shared.min_confidence_option
@shared.threshold_option
@shared.json_option
@click.option("--csv", type=shared.PATH, metavar="FILE", help="Write the results as CSV.")
@click.option("--grid", type=shared.FIGURE, metavar="FILE", help="Draw what the model saw.")
@click.option("--sort", type=shared.PATH, metavar="DIR", help="Copy the images into class folders.")
@shared.force_option
def predict(
    paths: tuple[str, ...],
    run: str | None,
    top_k: int,
    min_confidence: float | None,
    threshold: Path | None,
    as_json: bool,
    csv: Path | None,
    grid: Path | None,
    sort: Path | None,
    force: bool,
) -> None:
    """Classify image files, folders or globs.

    \b
      cnnlab predict image.png
      cnnlab predict photos/ --run runs/flowers --csv results.csv
    """
    from cnnlab.inference.sorting import require_empty, sorted_into
    from cnnlab.pipeline.models import load
    from cnnlab.pipeline.pictures import find_pictures
    from cnnlab.reporting.predictions import PredictionReport
    from cnnlab.runs.outputs import require_writable

    progress = shared.console()
    pictures = find_pictures(paths, progress)
    model_file = [run] if run and Path(run).is_file() else []
    require_writable(
        csv, grid, force=force, inputs=[*pictures, *model_file, *filter(None, [threshold])]
    )
    if sort:
        require_empty(sort)
    classifier = load(run, progress)
    documents = _documents(classifier, min_confidence, threshold, progress)
    report = PredictionReport(pictures, documents, top_k, progress)
    predictions = classifier.stream(pictures, top_k)
    if sort:
        predictions = sorted_into(sort, predictions, documents, progress)
    elif not (csv or grid):  # After `| head` has had enough, the rest would be for nobody.
        predictions = takewhile(lambda _: not streams.output_is_lost(), predictions)
    if not report.write(predictions, as_json, csv, grid):
        sys.exit(1)


@click.command()
@click.argument("run", type=shared.NAME, required=False)
@click.option(
    "--format", "kind", type=click.Choice(["onnx", "litert", "savedmodel", "keras"]), required=True
)
@click.option("--int8", is_flag=True, help="Quantise to 8 bits (onnx and litert).")
@click.option("--out", type=shared.PATH, help="Where to write; by default named after the run.")
@shared.force_option
def export(run: str | None, kind: str, int8: bool, out: Path | None, force: bool) -> None:
    """Write the model for another runtime, checked on the run's test images.

    \b
      cnnlab export --format litert --int8
      cnnlab export runs/flowers --format savedmodel --out serving/1
    """
    from cnnlab.pipeline.models import choose_run
    from cnnlab.reporting.scores import change_text
    from cnnlab.runs.outputs import require_writable
    from cnnlab.workflows.export import default_path, export

    progress = shared.console()
    chosen = choose_run(run, progress)
    out, is_folder = out or default_path(chosen, kind, int8), kind == "savedmodel"
    require_writable(out, force=force, inputs=inputs.of_run(chosen), may_be_folder=is_folder)
    done = export(chosen, kind, int8, out, progress)
    shared.echo(
        f"Wrote {done.path}: {done.size / 1e6:.2f} MB, {1000 * done.latency:.2f} ms an image."
    )
    shared.echo(
        f"It agrees with the run's model on {done.agreement:.2%} of {done.images:,} images."
    )
    if int8:
        shared.echo(change_text(done.score_title, done.score_change, done.recall_changes))


@click.command()
@click.argument("run", type=shared.NAME, required=False)
@click.option("--host", default="127.0.0.1", help="The address to listen on; by default loopback.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="By default 8000.")
@shared.top_k_option
@shared.min_confidence_option
@shared.threshold_option
def serve(
    run: str | None,
    host: str,
    port: int,
    top_k: int,
    min_confidence: float | None,
    threshold: Path | None,
) -> None:
    """Answer over HTTP, with a page to try pictures on. RUN may be an ONNX file.

    \b
      cnnlab serve runs/flowers
      curl --data-binary @rose.jpg http://127.0.0.1:8000/predict
    """
    from cnnlab.pipeline.models import load
    from cnnlab.server.listening import serve

    progress = shared.console()
    classifier = load(run, progress)
    documents = _documents(classifier, min_confidence, threshold, progress)
    serve(classifier, documents, top_k, host, port, progress)


def _documents(
    classifier: Classifier,
    min_confidence: float | None,
    threshold: Path | None,
    progress: Progress,
) -> Documents:
    from cnnlab.inference.documents import Documents
    from cnnlab.inference.flag import Flag

    if min_confidence is not None and not classifier.metadata.calibrated:
        progress.note("This model had no validation data, so its confidence is uncalibrated.")
    flag = Flag.read(threshold, classifier) if threshold else None
    return Documents(classifier.metadata, min_confidence, flag)


COMMANDS = (evaluate, predict, export, serve)
