"""Commands that help to decide: which labels are wrong, and where to set a threshold."""

from pathlib import Path

import click

from cnnlab.cli import inputs, shared
from cnnlab.errors import ConfigError

_LEVEL = click.FloatRange(0, 1, min_open=True, max_open=True)


@click.command()
@click.argument("run", type=shared.NAME, required=False)
@click.option(
    "--count", type=click.IntRange(1, 5000), default=200, help="Images on the page (200)."
)
@click.option("--out", type=shared.PATH, help="The page; by default in the run's folder.")
@shared.json_option
@shared.force_option
def review(run: str | None, count: int, out: Path | None, as_json: bool, force: bool) -> None:
    """Find likely wrong labels, and write a page on which to correct them.

    \b
      cnnlab review runs/flowers
    """
    from cnnlab.pipeline.models import choose_run
    from cnnlab.reporting.console import command, table
    from cnnlab.reporting.pages.review import render
    from cnnlab.runs.atomic import write_text
    from cnnlab.runs.folder import CONFIG, free_path
    from cnnlab.runs.outputs import require_writable
    from cnnlab.workflows.review import review

    progress = shared.console()
    chosen = choose_run(run, progress)
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"{out} should end in .html.")
    require_writable(out, force=force, inputs=inputs.of_run(chosen))
    found = review(chosen, progress)
    if as_json:
        shared.echo_json(found.as_json())
    else:
        rows = [[one["image"], one["label"], one["suggested"]] for one in found.as_json()[:10]]
        shared.echo(table([["Image", "Label", "Suggested"], *rows], left=3))
    if out or not as_json:
        again = command(
            "train", chosen.folder / CONFIG, "--set", "data.corrections=corrections.csv"
        )
        out = out or free_path(chosen.folder / "review.html")
        write_text(out, render(found, chosen.folder.resolve().name, again, count))
        progress.note(
            f"Open {out} to go through them and save corrections.csv. Then run:\n  {again}"
        )


@click.command()
@click.argument("run", type=shared.NAME, required=False)
@click.option("--class", "class_name", help="The class to flag.")
@click.option("--normal", help="The class not to flag; all others are.")
@click.option("--recall", type=_LEVEL, help="The share to catch, such as 0.95.")
@click.option("--precision", type=_LEVEL, help="The share of flags that must be right.")
@click.option("--out", type=shared.PATH, help="The file; by default in the run's folder.")
@shared.json_option
@shared.force_option
def threshold(
    run: str | None,
    class_name: str | None,
    normal: str | None,
    recall: float | None,
    precision: float | None,
    out: Path | None,
    as_json: bool,
    force: bool,
) -> None:
    """Choose when to flag a picture, for a recall or a precision.

    \b
      cnnlab threshold runs/tiles --normal good --recall 0.95
      cnnlab threshold --class crack --precision 0.9
    """
    from cnnlab.pipeline.models import choose_run
    from cnnlab.reporting.console import command
    from cnnlab.reporting.operating import draw_operating_curve, operating_text
    from cnnlab.runs.folder import free_path
    from cnnlab.runs.outputs import require_writable
    from cnnlab.runs.writing import write_json
    from cnnlab.workflows.threshold import threshold

    name, level = class_name or normal, recall or precision
    if not (name and level) or (class_name and normal) or (recall and precision):
        raise ConfigError("Give either --class or --normal, and either --recall or --precision.")
    if out and out.suffix.lower() != ".json":
        raise ConfigError(f"{out} should end in .json.")
    progress = shared.console()
    chosen = choose_run(run, progress)
    require_writable(out, force=force, inputs=inputs.of_run(chosen))
    goal = "recall" if recall else "precision"
    point = threshold(chosen, name, bool(normal), goal, level, progress)
    write_json(out := out or free_path(chosen.folder / "threshold.json"), point.values)
    drawn = free_path(out.with_suffix(".png"))
    draw_operating_curve(drawn, point.values, point.scores, point.wanted)
    if as_json:
        shared.echo_json(point.values)
    else:
        shared.echo(operating_text(point.values))
    use = command("predict", "IMAGE", "--run", chosen.folder, "--threshold", out)
    progress.note(f"The curve is drawn in {drawn}. To apply the threshold:\n  {use}")


COMMANDS = (review, threshold)
