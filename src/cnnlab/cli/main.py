"""The `cnnlab` command. Commands import their workflow when they run, so that help is instant."""

import gc
import os
import signal
import sys
from typing import Any

import click

from cnnlab.cli import data, deciding, improving, streams, training, using
from cnnlab.errors import CnnlabError

INTERRUPTED = 130


class Commands(click.Group):
    """The one place where a user's error becomes a message and an exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            raise click.exceptions.Exit(INTERRUPTED) from None
        except CnnlabError as error:
            message, status = str(error), error.exit_status
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            message, status = f"{where}{error.strerror or error}.", 1
        except MemoryError:
            message, status = "Out of memory. Lower data.size or train.batch_size.", 1
        from cnnlab.reporting.console import printable, wrapped

        click.echo(wrapped(f"Error: {printable(message)}", sys.stderr), err=True)
        raise click.exceptions.Exit(status)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cnnlab")
def cli() -> None:
    """Train CNN image classifiers, and use them.

    \b
      cnnlab train quickstart     a first model, offline
      cnnlab train photos/        your own pictures, a folder for each class
      cnnlab predict image.png    classify with the latest run
    """


for module in (training, using, deciding, improving, data):
    for subcommand in module.COMMANDS:
        cli.add_command(subcommand)


def run() -> None:
    # Libraries and listings are millions of lasting objects, which need no frequent search.
    gc.set_threshold(50_000)
    # A scheduler's stop is handled like Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    streams.protect()
    try:
        cli(prog_name="cnnlab", windows_expand_args=False)
    except SystemExit as finished:
        status = streams.finish(int(finished.code or 0))
        if "tensorflow" in sys.modules:
            # Unloading TensorFlow takes a second, and its input threads can hang on the way.
            os._exit(status)
        sys.exit(status)
