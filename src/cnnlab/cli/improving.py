"""Commands for understanding and improving a model."""

from pathlib import Path

import click

from cnnlab.cli import inputs, shared


@click.command()
@click.argument("run", type=shared.NAME, required=False)
def report(run: str | None) -> None:
    """Write a run's report.html again, and print its path.

    \b
      cnnlab report runs/flowers
    """
    from cnnlab.workflows.report import report

    click.echo(report(run, shared.console()))


@click.command()
@click.argument("images", type=shared.NAME, nargs=-1, required=True, metavar="IMAGE...")
@shared.run_option
@click.option("--class", "class_name", help="The class to explain; by default the predicted one.")
@shared.figure_option
@shared.force_option
def explain(
    images: tuple[str, ...], run: str | None, class_name: str | None, out: Path | None, force: bool
) -> None:
    """Draw which parts of a picture speak for a class (Grad-CAM).

    \b
      cnnlab explain photo.jpg --class roses
    """
    from cnnlab.pipeline.models import choose_run
    from cnnlab.pipeline.pictures import find_pictures
    from cnnlab.reporting.console import table
    from cnnlab.reporting.insides import draw_explanations
    from cnnlab.runs.folder import figure_path
    from cnnlab.runs.outputs import require_writable
    from cnnlab.workflows.explain import explain

    progress = shared.console()
    pictures = find_pictures(images)
    require_writable(out, force=force, inputs=pictures)
    found = explain(choose_run(run, progress), pictures, class_name, progress)
    draw_explanations(out := out or figure_path("explain"), found)
    shared.echo(table([[one.name, one.label, f"{one.probability:.1%}"] for one in found], left=2))
    progress.note(f"Drawn in {out}.")


@click.command()
@click.argument("image", type=shared.NAME)
@shared.run_option
@shared.figure_option
@shared.force_option
def inspect(image: str, run: str | None, out: Path | None, force: bool) -> None:
    """Follow one picture through the network, layer by layer.

    \b
      cnnlab inspect digit.png
    """
    from cnnlab.pipeline.models import choose_run
    from cnnlab.reporting.insides import draw_inspection, inspection_text
    from cnnlab.runs.folder import figure_path
    from cnnlab.runs.outputs import require_writable
    from cnnlab.workflows.explain import inspect

    require_writable(out, force=force, inputs=[image])
    progress = shared.console()
    inspection = inspect(choose_run(run, progress), image, progress)
    shared.echo(inspection_text(inspection))
    draw_inspection(out := out or figure_path("inspect"), inspection)
    progress.note(f"The feature maps and filters are drawn in {out}.")


@click.command()
@click.argument("names", type=shared.NAME, nargs=-1, required=True, metavar="RUN...")
@click.option(
    "--data", type=shared.NAME, metavar="PATH", help="Score every run on this labelled data."
)
@shared.json_option
@shared.figure_option
@shared.force_option
def compare(
    names: tuple[str, ...], data: str | None, as_json: bool, out: Path | None, force: bool
) -> None:
    """Compare runs with the first one named.

    \b
      cnnlab compare runs/quickstart runs/quickstart-2
    """
    from cnnlab.reporting.comparison import comparison_text
    from cnnlab.runs.folder import figure_path, find_run
    from cnnlab.runs.outputs import require_writable
    from cnnlab.workflows.compare import compare

    # A shell's runs/* also names the figures and the sweeps.
    skipped = [
        n
        for n in names
        if Path(n).name == "figures" or Path(n).suffix == ".npz" or Path(n, "sweep.db").exists()
    ]
    progress = shared.console()
    read = inputs.of_experiment(data, (), progress) if data else ()
    require_writable(out, force=force, inputs=read)
    runs = [find_run(name) for name in [n for n in names if n not in skipped] or names]
    comparison = compare(runs, data, progress)
    if as_json:
        shared.echo_json(comparison)
    else:
        shared.echo(comparison_text(comparison))
    if out or not as_json:
        from cnnlab.reporting.charts import draw_overlaid

        histories = {str(run.folder): run.record.history for run in runs}
        draw_overlaid(out := out or figure_path("compare"), histories)
        progress.note(f"The curves are drawn in {out}.")


@click.command()
@click.argument("target", type=shared.TARGET, metavar="CONFIG")
@shared.overrides_option
def sweep(target: str, overrides: tuple[str, ...]) -> None:
    """Search the settings in the config's sweep section. Run it again to continue.

    \b
      cnnlab sweep my_config.yaml
      cnnlab sweep quickstart --set "sweep.space={train.batch_size: [64, 128]}"
    """
    from cnnlab.reporting.comparison import trials_text
    from cnnlab.reporting.scores import headline
    from cnnlab.workflows.sweep import sweep

    result = sweep(target, overrides, shared.console())
    shared.echo(
        f"\n{trials_text(result.trials, result.monitor)}\n\n{headline(result.winner.metrics)}"
    )
    shared.echo(f"\nThe winner is {result.winner.folder}, and its config {result.config}.")


@click.command("find-lr")
@click.argument("target", type=shared.TARGET, metavar="CONFIG")
@shared.overrides_option
@shared.figure_option
@shared.force_option
def find_lr(target: str, overrides: tuple[str, ...], out: Path | None, force: bool) -> None:
    """Suggest a learning rate, from a short range test.

    \b
      cnnlab find-lr mnist_cnn
    """
    from cnnlab.reporting.charts import draw_range_test
    from cnnlab.runs.folder import figure_path
    from cnnlab.runs.outputs import require_writable
    from cnnlab.workflows.find_lr import find_lr

    progress = shared.console()
    require_writable(out, force=force, inputs=inputs.of_experiment(target, overrides, progress))
    test = find_lr(target, overrides, progress)
    draw_range_test(out := out or figure_path("find-lr"), test.rates, test.losses, test.suggestion)
    shared.echo(f"Try --set train.learning_rate={test.suggestion:g}")
    progress.note(f"The losses are drawn in {out}.")


COMMANDS = (report, explain, inspect, compare, sweep, find_lr)
