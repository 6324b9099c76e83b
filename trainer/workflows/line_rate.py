"""A threshold for false alarms in the plant's own unit, from the scores of a run of the line."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import pdtr

from edge_runtime.errors import BeltsightError
from trainer.selection.threshold import OUTLIER, SURE_SCORES, USUAL_EXCESS, fit_tail, outlier_limit

Unit = Literal["100m", "1000objects", "hour"]
UNITS: dict[Unit, str] = {"100m": "100 m", "1000objects": "1,000 objects", "hour": "hour"}
MIN_PLACES = 30
"""Fewer separate pieces of product show no tail."""
BACKING = 3
"""A run backs a rate if it would have held this many false alarms. Had it none, the rate is then 95% sure."""
DOUBT = math.exp(-BACKING)


@dataclass(frozen=True)
class PlantRate:
    """`count` false alarms for each `unit`."""

    count: float
    unit: Unit

    def __post_init__(self) -> None:
        if self.unit not in UNITS or not 0 < self.count < math.inf:
            raise BeltsightError("Give a rate above 0, as in 1/100m, 2/1000objects or 0.5/hour.")

    def __str__(self) -> str:
        return f"{self.count:.3g} for each {UNITS[self.unit]}"

    @classmethod
    def parse(cls, text: str) -> "PlantRate":
        """From `1/100m`, `2/1000objects` or `0.5/hour`. Raises BeltsightError."""
        found = re.fullmatch(r"(\d*\.?\d+)/(\w+)", re.sub(r"\s", "", text.lower()).replace("/1,000", "/1000"))
        unit = next((each for each in UNITS if found and each == found[2]), None)
        return cls(float(found[1]), unit) if found and unit else cls(0, "hour")


@dataclass(frozen=True)
class Pace:
    """How frames cover the product. With only one of the two lengths, frames are taken to lie end to end."""

    frame_length_mm: float | None = None
    """What a frame inspects, along the belt."""
    mm_per_frame: float | None = None
    """The belt's travel from one frame to the next."""
    frame_rate_hz: float | None = None

    @property
    def views(self) -> int:
        """In how many frames in a row one place can be seen."""
        if not (self.frame_length_mm and self.mm_per_frame):
            return 1
        return max(1, math.ceil(self.frame_length_mm / self.mm_per_frame - 1e-6))

    def per_frame(self, unit: Unit) -> float:
        """How much of `unit` a frame adds to a run. Belt that no frame shows counts too. Raises BeltsightError."""
        if unit == "1000objects":
            return 1 / 1000
        if unit == "100m" and (step_mm := self.mm_per_frame or self.frame_length_mm):
            return step_mm / 100_000
        if unit == "hour" and self.frame_rate_hz:
            return 1 / self.frame_rate_hz / 3600
        needed = "the belt's travel for each frame" if unit == "100m" else "the frame rate"
        raise BeltsightError(f"A rate for each {UNITS[unit]} needs {needed}.")


@dataclass(frozen=True)
class LineRun:
    """The scores of frames in their order, or those of loose objects, each once, from `frames` frames.

    `may_pass_over` says that a station may inspect only some of the frames that overlap, as it does on a surface.
    """

    scores: NDArray[np.floating]
    pace: Pace = Pace()
    frames: int | None = None
    may_pass_over: bool = False

    def amount(self, unit: Unit) -> float:
        """The run's length in that unit. Raises BeltsightError."""
        count = len(self.scores) if unit == "1000objects" else self.frames or len(self.scores)
        return count * self.pace.per_frame(unit)

    def places(self) -> list[int]:
        """The index of each frame that scored highest of those that overlap it, highest first.

        Each is one alarm at most, as a station makes one event of all views of a defect.
        """
        reach, taken, places = 0 if self.frames else self.pace.views - 1, np.zeros(len(self.scores), bool), []
        for index in np.argsort(-self.scores, kind="stable").tolist():
            if not taken[index]:
                places.append(index)
                taken[max(0, index - reach) : index + reach + 1] = True
        return places

    def sure_score(self, index: int) -> float:
        """The score that a place reaches whichever of its frames a station passes over."""
        stride = max(1, self.pace.views - 1) if self.may_pass_over else 1  # inspected frames still overlap
        around = self.scores.take(range(index - stride + 1, index + stride), mode="clip")
        return float(sliding_window_view(around, stride).min(axis=1).max())

    def highest(self, count: int = 20) -> list[int]:
        """The frames to show for a yes or no."""
        return self.places()[:count]

    def alarms(self, threshold: float, answers: Mapping[int, bool] | None = None) -> list[int]:
        """The places that a threshold alarms on, apart from those that `answers` says are true defects."""
        return [index for index in self.places() if self.scores[index] > threshold and not (answers or {}).get(index)]


@dataclass(frozen=True)
class RateThreshold:
    """A threshold, and what the run shows at it. `amount` and `needed` are in the rate's unit."""

    threshold: float
    rate: PlantRate
    amount: float
    needed: float
    false_alarms: int
    caught: list[int]
    marginal: list[int]
    missed: list[int]
    """Of the places that were said to be true defects. A marginal one alarms in frames that may be passed over."""
    set_aside: list[int]
    """Places that have no answer, and score too high to be taken for good."""

    @property
    def is_backed(self) -> bool:
        """Whether the run was long enough. If not, the threshold is an estimate."""
        return self.amount >= self.needed * 0.995

    def advice(self) -> str:
        """How long the run was, and how long it must be."""
        run, needed = (in_words(amount, self.rate.unit) for amount in (self.amount, self.needed))
        if self.is_backed:
            return f"The run of {run} backs a rate of {self.rate}, which needs {needed}."
        return f"A rate of {self.rate} needs a run of {needed}. This one has {run}, so the threshold is an estimate."


def run_needed(rate: PlantRate) -> float:
    """How long a run the rate needs, in its unit. `in_words` says it."""
    return BACKING / rate.count


def in_words(amount: float, unit: Unit) -> str:
    """3 in the unit `100m` is "300 m"."""
    if unit == "hour":
        return f"{amount:.1f} hours" if amount >= 2 else f"{amount * 60:.3g} minutes"
    return f"{amount * 100:,.0f} m" if unit == "100m" else f"{amount * 1000:,.0f} objects"


def threshold_for(run: LineRun, rate: PlantRate, answers: Mapping[int, bool] | None = None) -> RateThreshold:
    """The lowest threshold that is 95% sure to hold `rate`. Raises BeltsightError.

    Every frame counts towards the false alarms, so the rate holds whichever frames a station passes over.
    `answers` has True for each of the run's `highest` that is a true defect, and False for one that is good.
    """
    answers, amount, scores = answers or {}, run.amount(rate.unit), run.scores
    defects = [index for index, is_defect in answers.items() if is_defect]
    places = [index for index in run.places() if not answers.get(index)]
    if len(places) < MIN_PLACES:
        raise BeltsightError(
            f"The run shows {len(places)} separate pieces of good product. Give at least {MIN_PLACES}, and better "
            f"{in_words(run_needed(rate), rate.unit)}."
        )
    # The highest of many good scores lies farther out than the highest of a few.
    limit = outlier_limit(scores[places], OUTLIER) + USUAL_EXCESS * math.log(len(places) / SURE_SCORES)
    set_aside = {index for index in places if scores[index] > limit and index not in answers}
    good = scores[[index for index in places if index not in set_aside]]
    threshold = _sure_threshold(good, rate.count * amount)
    return RateThreshold(
        threshold,
        rate,
        amount,
        run_needed(rate),
        false_alarms=int((good > threshold).sum()),
        caught=[index for index in defects if run.sure_score(index) > threshold],
        marginal=[index for index in defects if scores[index] > threshold >= run.sure_score(index)],
        missed=[index for index in defects if scores[index] <= threshold],
        set_aside=sorted(set_aside),
    )


def _sure_threshold(good: NDArray[np.floating], allowed: float) -> float:
    """It leaves so few of the falling scores `good` above it that, at the rate `allowed`, that would be rare luck.

    This assumes nothing about their distribution. Only a run that is too short is extrapolated, along its tail.
    """
    if allowed < BACKING:
        length = fit_tail(good.astype(np.float32), allowed / len(good))[2]
        return float(good[0]) + length * math.log(BACKING / allowed)
    return float(good[np.count_nonzero(pdtr(np.arange(1, len(good)), allowed) <= DOUBT)])
