"""`beltsight calibrate --rate`."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from edge_runtime.errors import BeltsightError
from trainer.commands.terminal import show_lines, show_notes, show_progress, show_verdict
from trainer.export.summary import TrainingSummary
from trainer.export.verdict import blindness
from trainer.workflows.calibrate import set_threshold
from trainer.workflows.line_rate import Pace, PlantRate, threshold_for
from trainer.workflows.line_run import score_recording

QUESTION = "Which of them show a true defect? Give their numbers, as in 1,4, or none"
MARGINAL = (
    "A station passes over frames that overlap, so it may miss a defect that is caught in only some frames. To have "
    "it inspect them all, set inspect_every_frame = true for its camera."
)


def calibrate_to_rate(
    model: Path, source: Path, output: Path, text: str, lengths: Mapping[str, float | None], defects: str | None
) -> None:
    """List the highest frames of a run, take a yes or no for each, and save the model with the threshold."""
    rate, pace = PlantRate.parse(text), Pace(**lengths)
    try:
        pace.per_frame(rate.unit)
    except BeltsightError as error:
        raise BeltsightError(
            f"{error} Give {'--frame-rate-hz' if rate.unit == 'hour' else '--mm-per-frame'}."
        ) from None
    recording = score_recording(model, source, pace, output, show_progress)
    run, shown = recording.run, list(recording.pictures)
    found = threshold_for(run, rate)
    listed = [(str(rank), f"score {run.scores[at]:5.2f}  {recording.names[at]}") for rank, at in enumerate(shown, 1)]
    show_lines([("Highest", f"pictured in {recording.pictures[shown[0]].parent}"), *listed])
    notes = recording.notes
    if defects is not None:
        found = threshold_for(run, rate, _answers(defects, shown))
    elif sys.stdin.isatty():
        found = threshold_for(run, rate, click.prompt(QUESTION, value_proc=lambda said: _answers(said, shown)))
    else:
        notes = [*notes, "Look at the highest frames, and run this again with --defects. A true defect that is taken "
                 "for good raises the threshold."]  # fmt: skip
    info = set_threshold(model, found.threshold, output)
    if blind := blindness(TrainingSummary.of(info, output), info.threshold):
        show_verdict(blind)
    lines = [("Threshold", f"{info.threshold:.2f}, for false alarms at {rate}")]
    lines += [("False alarms", f"{found.false_alarms} in this run")]
    if found.caught or found.marginal or found.missed:
        marginal = f", {len(found.marginal)} caught in only some frames" * bool(found.marginal)
        lines += [("True defects", f"{len(found.caught)} caught, {len(found.missed)} missed{marginal}")]
    if found.set_aside:
        lines += [("Set aside", f"{len(found.set_aside)} that score too high to be taken for good")]
    click.echo()
    show_lines([*lines, ("Saved", str(output))])
    show_notes([found.advice(), *[MARGINAL] * bool(found.marginal), *notes])


def _answers(said: str, shown: Sequence[int]) -> dict[int, bool]:
    ranks = {str(rank): index for rank, index in enumerate(shown, 1)}
    words = [] if said.strip().lower() == "none" else [word.lstrip("0") for word in said.replace(",", " ").split()]
    if not said.strip() or set(words) - set(ranks):
        raise click.BadParameter(f"Give numbers from 1 to {len(shown)}, as in 1,4, or none.", param_hint="--defects")
    return {index: rank in words for rank, index in ranks.items()}
