"""The workstation's sub-commands. They load in a base install too, and then say what to install."""

from typing import Any

import click

from edge_runtime.errors import BeltsightError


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
