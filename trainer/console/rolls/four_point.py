"""The four-point system for grading fabric. Numbers in, numbers out. Arrays have one entry for each defect."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from trainer.data.example import name_key

MM_PER_INCH = 25.4
MM_PER_YARD = 36 * MM_PER_INCH
MAX_POINTS = 4
"""For one running yard."""
STEPS_INCHES = (3, 6, 9)
SLACK_MM = 1e-4
"""So that 76.2 mm is 3 inches, though in floating point it is a little more."""

Millimetres = NDArray[np.float64]
Whole = NDArray[np.int64]


class Rules(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """What a buyer asks for. `limit` is in points per 100 square yards, and a roll at the limit passes."""

    limit: float = Field(40, ge=0)
    holes: Literal["two_or_four", "always_four", "by_length"] = "two_or_four"
    """`two_or_four` gives 2 points to a hole of up to an inch, and 4 to a larger one."""
    hole_classes: tuple[str, ...] = ("hole", "holes")

    def is_hole(self, labels: Iterable[str]) -> bool:
        """Whether any label is a hole's, however it is spelt. An entry such as "hole, tear" is also read as a list."""
        entries = [name_key(entry) for entry in self.hole_classes]
        names = {*entries, *(name for entry in entries for name in re.split("[,;、]", entry))}
        return not names.isdisjoint(map(name_key, labels))


class Points(NamedTuple):
    """`alone` is what each defect would score on clean cloth. `counted` is what it adds to the roll's total."""

    alone: Whole
    counted: Whole


def defect_points(size_mm: Millimetres, is_hole: NDArray[np.bool_], rules: Rules) -> Whole:
    """The points of defects, or of their parts in one yard, whose longer sides are `size_mm`."""
    inches = (size_mm - SLACK_MM) / MM_PER_INCH
    for_holes = np.where((inches <= 1) & (rules.holes == "two_or_four"), 2, MAX_POINTS)
    return np.where(is_hole & (rules.holes != "by_length"), for_holes, np.searchsorted(STEPS_INCHES, inches) + 1)


def score_defects(
    along_mm: Millimetres, length_mm: Millimetres, width_mm: Millimetres, is_hole: NDArray[np.bool_], rules: Rules
) -> Points:
    """Score a roll yard by yard. A yard has at most 4 points, which go to its worst defects first.

    A defect that runs for over 9 inches is cut where the yards meet, and each part scores by its own size. A shorter
    one belongs to the yard in which it begins.
    """
    start_mm = np.maximum(along_mm, 0)
    end_mm = start_mm + length_mm
    first = ((start_mm + SLACK_MM) / MM_PER_YARD).astype(np.int64)
    runs = length_mm - SLACK_MM > STEPS_INCHES[-1] * MM_PER_INCH
    last = np.where(runs, ((end_mm - SLACK_MM) / MM_PER_YARD).astype(np.int64), first)
    cut = np.flatnonzero(last > first)

    # The yards that a defect runs right through are kept as spans, since there may be any number of them.
    cut = cut[np.argsort(start_mm[cut], kind="stable")]
    span_from, span_to = first[cut] + 1, last[cut]
    reached = np.maximum.accumulate(np.r_[0, span_to])
    alone, counted = np.zeros((2, len(first)), np.int64)
    alone[cut] = MAX_POINTS * (span_to - span_from)
    counted[cut] = MAX_POINTS * np.maximum(span_to - np.maximum(span_from, reached[:-1]), 0)

    head_mm = np.where(last > first, (first + 1) * MM_PER_YARD - start_mm, length_mm)
    owner, yard = np.r_[np.arange(len(first)), cut], np.r_[first, span_to]
    part_mm = np.r_[head_mm, end_mm[cut] - span_to * MM_PER_YARD]
    points = defect_points(np.maximum(part_mm, width_mm[owner]), is_hole[owner], rules)
    in_span = yard < reached[np.searchsorted(span_from, yard, "right")]
    np.add.at(alone, owner, points)
    np.add.at(counted, owner, _capped(yard, np.where(in_span, 0, points)))
    return Points(alone, counted)


def merged(spans: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """The spans (start, end) in order, with those that touch joined."""
    joined: list[tuple[float, float]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(joined[-1][1], end))
        else:
            joined.append((start, end))
    return joined


def points_per_100_square_yards(points: int, length_mm: float, width_mm: float) -> float:
    """Points x 3600 / (yards x width in inches)."""
    return points * 3600 / (length_mm / MM_PER_YARD * width_mm / MM_PER_INCH)


def _capped(yard: Whole, points: Whole) -> Whole:
    """How many of its points each part keeps."""
    order = np.argsort(yard * (MAX_POINTS + 1) - points, kind="stable")
    yard, points = yard[order], points[order]
    before = np.cumsum(points) - points
    before -= np.maximum.accumulate(np.where(np.diff(yard, prepend=-1) > 0, before, 0))
    kept = np.empty_like(points)
    kept[order] = np.clip(MAX_POINTS - before, 0, points)
    return kept
