"""The workstation's sub-commands. They load in a base install too, and then say what to install."""

from pathlib import Path
from typing import Any

import click

from edge_runtime.errors import BeltsightError

FALSE_ALARM_RATE = click.FloatRange(0, 0.5, min_open=True)
output_option = click.option(
    "-o", "--output", type=Path, required=True, metavar="MODEL.onnx", help="The file to write."
)
really_good_option = click.option(
    "--really-good",
    type=Path,
    multiple=True,
    metavar="PATH",
    help="A good photo, or a folder of them, that must not be set aside as a stray. It may be given several times.",
)
device_option = click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", show_default=True)


class TrainerCommand(click.Command):
    """A command that needs the `train` extra."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as error:
            raise BeltsightError(
                f"`beltsight {self.name}` needs the trainer, and {error.name} is not installed. "
                'In a clone of Beltsight, run: pip install ".[train]"'
            ) from error
