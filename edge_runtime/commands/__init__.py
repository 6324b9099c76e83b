"""The `beltsight` command. Each sub-command is a module that imports its heavy parts only when it runs."""

import atexit
import gc
import os
from importlib.metadata import entry_points
from typing import Any

import click

from edge_runtime.errors import BeltsightError

COMMAND_GROUP = "beltsight.commands"


class Commands(click.Group):
    """Finds sub-commands among the entry points, and turns curable errors into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(entry_points(group=COMMAND_GROUP).names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return next((point.load() for point in entry_points(group=COMMAND_GROUP, name=cmd_name)), None)

    def invoke(self, ctx: click.Context) -> Any:
        # Our work is parallel already, and BLAS's own threads would only spin beside it.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        atexit.register(gc.freeze)  # spares the interpreter a last search of every library for garbage
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has left
        except (BeltsightError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="beltsight")
def main() -> None:
    """Learn a product from a few dozen photos, then inspect a conveyor and publish its defects over MQTT."""
