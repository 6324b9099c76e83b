"""`beltsight calibrate`."""

from pathlib import Path

import click

from trainer.commands import FALSE_ALARM_RATE, TrainerCommand, output_option


@click.command(cls=TrainerCommand)
@click.argument("model", type=Path)
@click.argument("good", required=False, type=Path)
@output_option
@click.option("--false-alarm-rate", type=FALSE_ALARM_RATE, help="For GOOD.  [default: the model's]")
@click.option("--threshold", type=float, help="Use this threshold, instead of finding one from GOOD.")
def calibrate(
    model: Path, good: Path | None, output: Path, false_alarm_rate: float | None, threshold: float | None
) -> None:
    """Give a model a new threshold, without training again.

    GOOD is a folder or a video of good product that the model was not trained on.
    """
    from trainer.commands.terminal import show_lines, show_notes, show_progress
    from trainer.export.summary import TrainingSummary
    from trainer.workflows.calibrate import recalibrate, set_threshold

    if good and threshold is None:
        info, before, after = recalibrate(model, good, false_alarm_rate, output, show_progress)
        lines = [("False alarms before", str(before)), ("False alarms now", str(after))]
    elif threshold is not None and not good and not false_alarm_rate:
        info, lines = set_threshold(model, threshold, output), []
    else:
        raise click.UsageError("Give either GOOD, with or without --false-alarm-rate, or --threshold.")
    summary = TrainingSummary.of(info, output)
    show_lines([*lines, summary.threshold_line(info), ("Saved", str(output))])
    show_notes(summary.advice())
