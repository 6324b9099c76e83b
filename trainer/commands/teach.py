"""`beltsight teach`."""

from pathlib import Path

import click

from trainer.commands import TrainerCommand, device_option, output_option, really_good_option


@click.command(cls=TrainerCommand)
@click.argument("model", type=Path)
@click.argument("data", type=Path)
@output_option
@really_good_option
@device_option
def teach(model: Path, data: Path, output: Path, really_good: tuple[Path, ...], device: str) -> None:
    """Add missed defects, false alarms or a new class to a model.

    DATA holds only the new photos, laid out as for `train`. The original photos are not needed, but the training
    state beside MODEL is.
    """
    from trainer.commands.terminal import show_notes, show_progress, show_saved
    from trainer.data.reading import read_labelled
    from trainer.workflows import teach as workflow

    labelled = read_labelled(data)
    taught = workflow.teach(model, labelled.examples, output, device, show_progress, really_good)
    show_saved(taught.saved, output, *taught.lines())
    show_notes(labelled.notes)
