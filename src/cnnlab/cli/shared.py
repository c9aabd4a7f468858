"""Options and steps that several commands share."""

import json
import sys
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from cnnlab.errors import ConfigError
from cnnlab.progress import Progress


class _PathOrName(click.types.StringParamType):
    """Left as text for the workflow to resolve, but completed by the shell as a path."""

    def __init__(self, with_presets: bool = False) -> None:
        self.with_presets = with_presets

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        from cnnlab.config.names import presets

        names = [name for name in presets() if self.with_presets and name.startswith(incomplete)]
        if names and not any(Path().glob(f"{incomplete}*")):
            return [CompletionItem(name) for name in names]
        return [CompletionItem(incomplete, type="file")]


class _FigurePath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        known = Path(value).suffix.lower() in (".png", ".jpg", ".jpeg", ".pdf", ".svg")
        if not known and not (ctx and ctx.resilient_parsing):  # The shell may be completing it.
            raise ConfigError(f"{value} should end in .png, .jpg, .pdf or .svg.")
        return super().convert(value, param, ctx)


FIGURE = _FigurePath(path_type=Path)
PATH, NAME, TARGET = click.Path(path_type=Path), _PathOrName(), _PathOrName(with_presets=True)
overrides_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a setting; repeatable."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
force_option = click.option(
    "--force", is_flag=True, help="Replace output files, but never an input."
)
run_option = click.option("--run", type=NAME, metavar="RUN", help="The run; by default the latest.")
figure_option = click.option("--out", type=FIGURE, help="The figure; by default in runs/figures.")
top_k_option = click.option(
    "--top-k", type=click.IntRange(1), default=3, help="Classes to show (default 3)."
)
min_confidence_option = click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    help="Mark images below this confidence, from 0 to 1, as uncertain.",
)
threshold_option = click.option(
    "--threshold", type=PATH, metavar="FILE", help="Flag images, as `cnnlab threshold` chose."
)


def console() -> Progress:
    from cnnlab.reporting.console import ConsoleProgress

    return ConsoleProgress()


def echo(text: str) -> None:
    from cnnlab.reporting.console import wrapped

    click.echo(wrapped(text, sys.stdout))


def echo_json(values: object) -> None:
    click.echo(json.dumps(values, indent=2))
