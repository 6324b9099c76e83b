"""Choosing the few passed frames that a person should look at, since misses hide among them."""

from edge_runtime.station.judge import Verdict
from edge_runtime.station.lane import Result


class Sampler:
    """Of the frames that scored nearer the threshold than the usual good frame, the highest in each interval."""

    def __init__(self, per_minute: float) -> None:
        self._interval_s = 60 / per_minute if per_minute else None
        self._next_s = float("-inf")
        self._best: tuple[Result, Verdict] | None = None

    def consider(self, result: Result, verdict: Verdict) -> None:
        """Offer a frame that passed."""
        info, score = verdict.inspector.info, verdict.inspection.score
        near = info.good_scores is not None and score > (info.good_scores.median + info.threshold) / 2
        if self._interval_s and near and (self._best is None or score > self._best[1].inspection.score):
            self._best = (result, verdict)

    def take_due(self, now_s: float) -> tuple[Result, Verdict] | None:
        """The frame to send now, if any."""
        if self._best is None or self._interval_s is None or now_s < self._next_s:
            return None
        best, self._best, self._next_s = self._best, None, now_s + self._interval_s
        return best
