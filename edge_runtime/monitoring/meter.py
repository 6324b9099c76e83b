"""One camera's counts, rates, times and drift."""

import statistics
from collections import deque
from typing import get_args

import numpy as np

from edge_runtime.belt.overlap import Preview
from edge_runtime.cameras.capture import Fault
from edge_runtime.events.state import CameraStats, ClassStats, ObjectStats
from edge_runtime.line.inputs import Result
from edge_runtime.line.objects import Census
from edge_runtime.model.inspection import VerdictName
from edge_runtime.model.metadata import GoodScores

TIMED_FRAMES = 4096
DRIFT_FRAMES = 200
DRIFT_MIN_FRAMES = 50
DRIFT_WARNING = 2.0


class Meter:
    """Holds a bounded record. The caller keeps threads apart."""

    def __init__(self, start_s: float) -> None:
        self.inspected = self.not_inspected = self.defects = self.ignored = self.passed_over = 0
        self.census = Census()
        self._since = (start_s, 0, 0)
        self._times_s: deque[tuple[float, float]] = deque(maxlen=TIMED_FRAMES)
        self._good_scores: deque[float] = deque(maxlen=DRIFT_FRAMES)
        self._yardstick: GoodScores | None = None
        self._sees_objects = False
        self._totals: deque[tuple[float, int]] = deque([(start_s, 0)])
        """The time and the number of objects so far, at each report of the last minute."""

    def count(self, result: Result, now_s: float) -> None:
        """A frame has its result."""
        outcome = result.outcome
        if isinstance(outcome, Fault):
            self.not_inspected += outcome.of_a_frame
            return
        self.inspected += 1
        if isinstance(outcome, Preview):
            self.passed_over += 1
            return
        self._times_s.append((now_s - result.capture.arrived_s, outcome.inference_s))
        if outcome.info.good_scores is not self._yardstick:  # a new model starts a new record
            self._yardstick = outcome.info.good_scores
            self._good_scores.clear()
        self._good_scores.extend(each.score for each in outcome.inspections if each.verdict == "good")
        self._sees_objects = outcome.objects is not None

    def take_stats(self, now_s: float, mm_per_pixel: float | None = None) -> CameraStats:
        """The figures since the last call."""
        since_s, inspected, not_inspected = self._since
        self._since = (now_s, self.inspected, self.not_inspected)
        seconds = max(now_s - since_s, 1e-6)
        times: dict[str, float] = {}
        if self._times_s:
            median, worst = np.percentile(np.array(self._times_s) * 1000, [50, 99], axis=0).round(2).tolist()
            times = {"latency_p50_ms": median[0], "latency_p99_ms": worst[0], "inference_p50_ms": median[1]}
            self._times_s.clear()
        return CameraStats(
            received_per_s=round((self.inspected - inspected + self.not_inspected - not_inspected) / seconds, 2),
            inspected_per_s=round((self.inspected - inspected) / seconds, 2),
            drift=self._drift(),
            objects=self._objects(now_s, mm_per_pixel) if self._sees_objects else None,
            **times,
        )

    def _objects(self, now_s: float, mm_per_pixel: float | None) -> ObjectStats:
        census, totals = self.census, self._totals
        while len(totals) > 1 and totals[1][0] <= now_s - 60:
            totals.popleft()
        (since_s, before), total = totals[0], census.verdicts.total()
        totals.append((now_s, total))
        classes = {}
        for name, count in census.classes.most_common():
            size = census.sizes_px[name] / count
            size_mm = round(size * mm_per_pixel, 2) if mm_per_pixel else None
            classes[name] = ClassStats(count=count, mean_size_px=round(size, 1), mean_size_mm=size_mm)
        return ObjectStats(
            per_minute=round(60 * (total - before) / max(now_s - since_s, 1e-6), 1),
            good_share=round(census.verdicts["good"] / total, 4) if total else None,
            classes=classes,
            **{verdict: census.verdicts[verdict] for verdict in get_args(VerdictName)},
        )

    def _drift(self) -> float | None:
        if self._yardstick is None or self._yardstick.spread <= 0 or len(self._good_scores) < DRIFT_MIN_FRAMES:
            return None
        return round((statistics.median(self._good_scores) - self._yardstick.median) / self._yardstick.spread, 2)
