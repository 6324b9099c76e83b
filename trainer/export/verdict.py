"""The verdict on a model in plain words, and the next step. Reports and the terminal open with it."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge_runtime.model.metadata import ModelInfo
from trainer.data.example import Classes
from trainer.export.summary import TrainingSummary
from trainer.selection.metrics import Figures, Outcome, Rate, figures_of

ENOUGH = 0.9
"""The share of defects caught, or of names right, that is called ready."""
FEW_FALSE_ALARMS = 0.1
"""More are too many even among a few photos, unless as many were asked for."""


@dataclass(frozen=True)
class Verdict:
    """`ready` says that nothing is known against a trial on the line."""

    ready: bool
    finding: str
    next_step: str

    def __str__(self) -> str:
        return f"{'Ready for a trial' if self.ready else 'Not ready'}: {self.finding}"


def verdict_on(info: ModelInfo, outcomes: Sequence[Outcome]) -> Verdict:
    """Judge a model by its test piece, and by its `outcomes` on photos that it had not seen."""
    if not outcomes:
        return Verdict(False, "no photo was judged.", "Run `beltsight evaluate` on labelled photos that are new to it.")
    figures = figures_of(outcomes, info.good_class, Classes.of(info).taught)
    if info.good_class:
        summary = TrainingSummary.of(info, "The model")
        return blindness(summary, info.threshold) or _on_detector(figures, summary)
    assert figures.correct
    finding = f"it names {_counted(figures.correct)} photos correctly."
    if _falls_short(figures.correct):
        return Verdict(False, finding, "Check the labels of the wrong photos, and add more of their classes.")
    return Verdict(True, finding, "Try it on the line, and `beltsight teach` it the frames that it names wrongly.")


def blindness(summary: TrainingSummary, threshold: float) -> Verdict | None:
    """The verdict on a model that misses its test piece's glaring mark."""
    if not (mark := summary.test_piece and summary.test_piece.glaring_miss(threshold)):
        return None
    return Verdict(
        False,
        f"it misses a glaring simulated {mark.kind}, {mark.width} pixels wide.",
        "Set a lower threshold, or calibrate again on product that is surely good."
        if summary.threshold_origin in ("calibration", "hand")
        else "Take marked photos out of the good ones, keep edges and rollers out of view with --roi, and train again.",
    )


def _on_detector(figures: Figures, summary: TrainingSummary) -> Verdict:
    caught, alarms = figures.detected, figures.false_alarms
    assert caught
    assert alarms
    facts = [f"catches {_counted(caught)} defects"] if caught.total else []
    facts += [f"raises an alarm on {_counted(alarms)} good photos"] if alarms.total else []
    finding, rate = f"it {' and '.join(facts)}.", summary.false_alarm_rate
    if alarms.interval[0] > rate and (alarms.count > 1 or alarms.count > FEW_FALSE_ALARMS * alarms.total):
        step = "Look at the false alarms. If they are good, `beltsight teach` them, or run `beltsight calibrate`."
        return Verdict(False, finding, step)
    if _falls_short(caught):
        return Verdict(
            False,
            finding,
            "Look at the missed defects, and `beltsight teach` more like them. If they are hard to see, improve the "
            "light, or train with --descriptor accurate or a higher --false-alarm-rate.",
        )
    if summary.threshold_origin == "stand-ins":
        step = "Add photos of other pieces of the product, and train again."
        return Verdict(False, "its good photos are nearly alike, so its threshold is a wide guess.", step)
    if not caught.total:
        step = "Photograph some real defects, and run `beltsight evaluate` on them."
        return Verdict(True, f"{finding} It had too few real defects to measure what it catches.", step)
    if figures.correct and _falls_short(figures.correct):
        finding += f" It names only {_counted(figures.correct)} correctly."
        return Verdict(True, finding, "If the names matter, `beltsight teach` more examples of each type.")
    return Verdict(True, finding, "Run it on the line with the reject off, and review its alarms.")


def _falls_short(rate: Rate) -> bool:
    return rate.count < ENOUGH * rate.total


def _counted(rate: Rate) -> str:
    return f"{rate.count} of {rate.total}"
