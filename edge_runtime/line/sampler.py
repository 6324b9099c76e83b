"""Choosing the few passed frames that a person should look at, since misses hide among them."""

from edge_runtime.line.findings import NearMiss


class Sampler:
    """Of the frames that scored nearer the threshold than the usual good frame, the highest in each interval."""

    def __init__(self, per_minute: float) -> None:
        self._interval_s = 60 / per_minute if per_minute else None
        self._next_s = float("-inf")
        self._best: NearMiss | None = None

    def consider(self, passed: NearMiss) -> None:
        """Offer a frame that passed."""
        info, score = passed.verdict.info, passed.verdict.inspection.score
        near = info.good_scores is not None and score > (info.good_scores.median + info.threshold) / 2
        if self._interval_s and near and (self._best is None or score > self._best.verdict.inspection.score):
            self._best = passed

    def take_due(self, now_s: float) -> NearMiss | None:
        """The frame to send now, if any."""
        if self._best is None or self._interval_s is None or now_s < self._next_s:
            return None
        best, self._best, self._next_s = self._best, None, now_s + self._interval_s
        return best
