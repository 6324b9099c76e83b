"""`beltsight calibrate`."""

from pathlib import Path

import click

from trainer.commands import FALSE_ALARM_RATE, TrainerCommand, output_option, really_good_option

POSITIVE = click.FloatRange(0, 1e9, min_open=True)


@click.command(cls=TrainerCommand)
@click.argument("model", type=Path)
@click.argument("good", required=False, type=Path)
@output_option
@click.option("--false-alarm-rate", type=FALSE_ALARM_RATE, help="For GOOD.  [default: the model's]")
@click.option("--threshold", type=float, help="Use this threshold, instead of finding one from GOOD.")
@really_good_option
@click.option("--rate", metavar="N/UNIT", help="False alarms as the plant counts them: 1/100m, 2/1000objects, 1/hour.")
@click.option("--frame-length-mm", type=POSITIVE, help="For --rate: the length of belt that a frame inspects.")
@click.option("--mm-per-frame", type=POSITIVE, help="For --rate: the belt's travel from one frame to the next.")
@click.option("--frame-rate-hz", type=POSITIVE, help="For --rate: the frames that were taken each second.")
@click.option("--defects", metavar="1,4|none", help="For --rate: which of the listed frames show true defects.")
def calibrate(
    model: Path,
    good: Path | None,
    output: Path,
    false_alarm_rate: float | None,
    threshold: float | None,
    really_good: tuple[Path, ...],
    rate: str | None,
    defects: str | None,
    **pace: float | None,
) -> None:
    """Give a model a new threshold, without training again.

    GOOD is a folder or a video of good product that the model was not trained on, or a CSV, whose good `val`
    rows are used. With --rate, it is a run of the line in its order, and may hold some defects.
    """
    from trainer.commands.terminal import show_lines, show_notes, show_progress, show_verdict
    from trainer.export.summary import TrainingSummary
    from trainer.export.verdict import blindness
    from trainer.workflows.calibrate import recalibrate, set_threshold

    if rate is not None and good and not (false_alarm_rate or really_good or threshold is not None):
        from trainer.commands.line_rate import calibrate_to_rate

        calibrate_to_rate(model, good, output, rate, pace, defects)
        return
    if rate is not None or defects is not None or any(pace.values()):
        raise click.UsageError("Give --rate and its options together with GOOD, and with no other way to a threshold.")
    if good and threshold is None:
        done = recalibrate(model, good, false_alarm_rate, output, show_progress, really_good)
        lines = [("False alarms before", str(done.before)), ("False alarms now", str(done.after))]
        info, lines, notes = done.info, [*lines, *(("Set aside", name) for name in done.strays)], done.notes
    elif threshold is not None and not (good or false_alarm_rate or really_good):
        info, lines, notes = set_threshold(model, threshold, output), [], []
    else:
        raise click.UsageError("Give either GOOD, with or without --false-alarm-rate, or --threshold.")
    summary = TrainingSummary.of(info, output)
    if blind := blindness(summary, info.threshold):
        show_verdict(blind)
    show_lines([*lines, *summary.threshold_lines(info), ("Saved", str(output))])
    show_notes([*notes, *summary.advice()])
