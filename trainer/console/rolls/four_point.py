"""The four-point system for grading fabric. Numbers in, numbers out."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, Field

MM_PER_INCH = 25.4
MM_PER_YARD = 36 * MM_PER_INCH
MAX_POINTS = 4
"""For one defect, and for one running yard."""
STEPS_INCHES = (3, 6, 9)
SLACK_MM = 1e-4
"""So that 76.2 mm is 3 inches, though in floating point it is a little more."""


class Rules(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """What a buyer asks for. `limit` is in points per 100 square yards, and a roll at the limit passes."""

    limit: float = Field(40, ge=0)
    holes: Literal["two_or_four", "always_four", "by_length"] = "two_or_four"
    """`two_or_four` gives 2 points to a hole of up to an inch, and 4 to a larger one."""
    hole_classes: tuple[str, ...] = ("hole", "holes")

    def is_hole(self, labels: Iterable[str]) -> bool:
        """Whether any label is a hole's, in any letter case."""
        return not {name.casefold() for name in self.hole_classes}.isdisjoint(map(str.casefold, labels))


def defect_points(size_mm: float, is_hole: bool, rules: Rules) -> int:
    """The points of a defect whose longer side, along the cloth or across it, is `size_mm`."""
    inches = (size_mm - SLACK_MM) / MM_PER_INCH
    if is_hole and rules.holes != "by_length":
        return 2 if rules.holes == "two_or_four" and inches <= 1 else MAX_POINTS
    return bisect_left(STEPS_INCHES, inches) + 1


def total_points(defects: Iterable[tuple[float, float, int]]) -> int:
    """The sum for defects given as (along_mm, length_mm, points), with at most 4 in any running yard.

    A defect belongs to the yard in which it begins. One that runs for more than a yard scores 4 for each yard of its
    length, and 4 for the part that is left.
    """
    yards: dict[int, int] = defaultdict(int)
    running = []
    for along_mm, length_mm, points in defects:
        yard = int((along_mm + SLACK_MM) / MM_PER_YARD) if along_mm > 0 else 0
        if length_mm > MM_PER_YARD:
            running.append((yard, yard + math.ceil((length_mm - SLACK_MM) / MM_PER_YARD)))
        else:
            yards[yard] += points
    full = merged(running)
    for yard in yards if full else ():
        index = bisect_right(full, (yard, math.inf))
        if index and yard < full[index - 1][1]:
            yards[yard] = 0
    full_yards = round(sum(end - start for start, end in full))
    return MAX_POINTS * full_yards + sum(min(points, MAX_POINTS) for points in yards.values())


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
