"""Options and steps that several commands share."""

import json
from pathlib import Path

import click

from cnnlab.errors import ConfigError
from cnnlab.progress import Progress

PATH = click.Path(path_type=Path)
overrides_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a setting; repeatable."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
force_option = click.option("--force", is_flag=True, help="Replace output files that exist.")
run_option = click.option("--run", metavar="RUN", help="The run; by default the latest.")
figure_option = click.option("--out", type=PATH, help="The figure; by default in runs/figures.")


def console() -> Progress:
    from cnnlab.reporting.console import ConsoleProgress

    return ConsoleProgress()


def echo_json(values: object) -> None:
    click.echo(json.dumps(values, indent=2))


def require_writable(force: bool, *paths: Path | None) -> None:
    """Refuse before the work is done, not after."""
    for path in filter(None, paths):
        if path.exists() and not force:
            raise ConfigError(f"{path} exists. Choose another name, or add --force to replace it.")
        if not path.parent.is_dir():
            raise ConfigError(f"Cannot write {path}: the folder {path.parent} does not exist.")


def require_figure(force: bool, path: Path | None) -> None:
    if path and path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".pdf", ".svg"):
        raise ConfigError(f"{path} should end in .png, .jpg, .pdf or .svg.")
    require_writable(force, path)
