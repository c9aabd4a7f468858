"""Commands that set up and train a model."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from cnnlab.cli import shared
from cnnlab.errors import ConfigError

if TYPE_CHECKING:
    from cnnlab.runs.folder import Run


@click.command()
@click.argument("target", type=shared.TARGET, metavar="CONFIG|PRESET|DATA")
@shared.overrides_option
@click.option("--out", type=shared.PATH, help="A new folder for the run; by default runs/NAME.")
def train(target: str, overrides: tuple[str, ...], out: Path | None) -> None:
    """Train a model, score it and save it in a run folder.

    \b
      cnnlab train quickstart
      cnnlab train photos/
      cnnlab train my_config.yaml --set train.epochs=5 --set seed=1
    """
    from cnnlab.workflows.train import train

    _echo_result(train(target, overrides, out, shared.console()))


@click.command()
@click.argument("run", type=shared.NAME)
@click.option("--epochs", type=click.IntRange(1), help="Extend a finished run to this total.")
def resume(run: str, epochs: int | None) -> None:
    """Continue a run from its last finished epoch.

    \b
      cnnlab resume runs/cifar10_improved
      cnnlab resume runs/quickstart --epochs 30
    """
    from cnnlab.runs.folder import find_run
    from cnnlab.workflows.resume import resume

    _echo_result(resume(find_run(run), epochs, shared.console()))


@click.command()
@click.argument("preset", type=shared.TARGET, required=False)
@click.option("--out", type=shared.PATH, help="The file to write; by default PRESET.yaml.")
@shared.force_option
def init(preset: str | None, out: Path | None, force: bool) -> None:
    """List the presets, or write one out to edit.

    \b
      cnnlab init
      cnnlab init mnist_cnn
    """
    from cnnlab.config.names import presets
    from cnnlab.reporting.console import command, table
    from cnnlab.runs.atomic import write_text
    from cnnlab.runs.outputs import require_writable

    texts = {name: path.read_text("utf-8") for name, path in presets().items()}
    if preset is None:
        titles = [[name, text.splitlines()[0].lstrip("# ")] for name, text in texts.items()]
        shared.echo(table(titles, left=2))
        return
    if preset not in texts:
        raise ConfigError(f"There is no preset '{preset}'. Choose from {', '.join(texts)}.")
    out = out or Path(f"{preset}.yaml")
    require_writable(out, force=force, inputs=presets().values())
    write_text(out, texts[preset])
    shared.echo(f"Wrote {out}. Edit it, then run: {command('train', out)}")


@click.command()
@click.argument("target", type=shared.TARGET, metavar="CONFIG|PRESET|RUN")
@shared.overrides_option
@shared.json_option
def summary(target: str, overrides: tuple[str, ...], as_json: bool) -> None:
    """Show a model's layers, shapes, parameters and FLOPs.

    \b
      cnnlab summary cifar10_improved
    """
    from cnnlab.reporting.console import table
    from cnnlab.reporting.scores import layer_rows
    from cnnlab.workflows.summary import summary

    layers = summary(target, overrides, shared.console())
    if as_json:
        parameters, flops = sum(x["parameters"] for x in layers), sum(x["flops"] for x in layers)
        shared.echo_json({"parameters": parameters, "flops": flops, "layers": layers})
    else:
        shared.echo(table(layer_rows(layers), left=3))


def _echo_result(run: Run) -> None:
    from cnnlab.data.sources.builtin import SAMPLE
    from cnnlab.reporting.console import command
    from cnnlab.reporting.scores import headline

    if not run.is_finished:
        return  # This was a worker; the chief has the results.
    fashion = run.record.source.startswith("fashion_")
    picture = SAMPLE / "ankle_boot.png" if fashion else "IMAGE"
    shared.echo(f"\n{headline(run.metrics)}\n\nSaved in {run.folder}; see its report.html. Next:")
    shared.echo(f"  {command('evaluate', run.folder)}")
    shared.echo(f"  {command('predict', picture, '--run', run.folder)}")


COMMANDS = (train, resume, init, summary)
