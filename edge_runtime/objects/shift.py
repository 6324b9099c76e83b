"""How far the belt has moved between two frames, from the objects that both show. Lengths are shrunk pixels."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from edge_runtime.objects.outlines import Outline
from edge_runtime.objects.surface import middles

Array: TypeAlias = Any

SAME_BOX = 0.45
"""Boxes are of one object from this overlap on."""
STANDING = 2
"""An object has not moved if no edge has by more than this."""
ALIKE = np.array([0.12, 0.15, 0.15, 0.3])
"""How much two views of one object differ in their first traits: length, slimness, brightness and grain."""
CANDIDATES = 6
BIN = 3
PLAIN = 0.15
"""The expected shift is taken with no search if no more than this share of the objects speaks against it."""
SURPRISE, LEAP, SIDEWAYS = 0.2, 0.8, 3.0
"""What counts against a shift, beside its quality of -1 to 1: that it was not expected; and each view's length by
which it differs, and by which it runs across the belt."""
UNRELATED = 0.35
"""Two frames of a belt that has been followed have nothing in common if no shift has a quality above minus this."""
MOST_BACK = 0.25
"""The belt runs back by no more than this share of the view between two frames."""


class Layout(NamedTuple):
    """Some objects' places, as one row each, so that all can be moved and compared at once."""

    rows: Array

    @classmethod
    def of(cls, outlines: Sequence[Outline], traits: Array) -> "Layout":
        """As a frame shows them."""
        places = np.array([(*each.edges, *each.centre, *each.cut, each.area) for each in outlines], float)
        return cls(np.hstack([places.reshape(-1, 11), traits[:, : len(ALIKE)]]))

    @property
    def edges(self) -> Array:
        """Left, top, right and bottom."""
        return self.rows[:, :4]

    @property
    def centres(self) -> Array:
        """x and y."""
        return self.rows[:, 4:6]

    @property
    def cut(self) -> Array:
        """For each edge."""
        return self.rows[:, 6:10] > 0

    @property
    def areas(self) -> Array:
        """Of their masks."""
        return self.rows[:, 10]

    @property
    def traits(self) -> Array:
        """Those that ALIKE is about."""
        return self.rows[:, 11:]

    def move(self, shift: Array) -> None:
        """In place."""
        self.rows[:, :6] += shift.tolist() * 3


class Comparison:
    """The objects that were known, against those of a new frame of `size`: its width and height."""

    def __init__(self, known: Layout, seen: Layout, size: Array) -> None:
        self._known, self._seen, self._size = known, seen, size
        self._whole = ~known.cut.any(axis=1)[:, None] & ~seen.cut.any(axis=1)
        self._alike = self._whole & (np.abs(known.traits[:, None] - seen.traits) < ALIKE).all(axis=2)
        sides = [each.edges[:, 2:] - each.edges[:, :2] for each in (known, seen)]
        self._alike &= (np.abs(sides[0][:, None] - sides[1]) <= STANDING + ALIKE[0] * sides[1]).all(axis=2)
        self._pair_shifts = _pair_shifts(known, seen, self._alike)
        self.tells_objects_apart = bool(self._alike.sum() < self._whole.sum() / 2)
        self.standing = (np.abs(known.edges[:, None] - seen.edges) <= STANDING).all(axis=2) & (
            self._alike | ~self._whole
        )
        """(known, seen): the pairs that are in one place in the picture. The belt may be running under them."""

    def best_shift(self, expected: Array, heading: Array | None) -> tuple[Array | None, bool]:
        """The shift, or None if the frames are unrelated; and whether objects showed it.

        `heading` is a unit vector along the belt, once that is known.
        """
        support, against, shift = self._weigh(expected)
        if support and against <= PLAIN * support:
            return shift, True
        best = (_quality(support, against), shift, support > 0)
        for candidate in self._candidates(expected):
            support, against, shift = self._weigh(candidate)
            if (
                support
                and (quality := _quality(support, against) - self._doubt(shift, expected, heading, support)) > best[0]
            ):
                best = (quality, shift, True)
        return (best[1], best[2]) if best[0] >= (0 if heading is None else -UNRELATED) else (None, False)

    def _doubt(self, shift: Array, expected: Array, heading: Array | None, support: float) -> float:
        """What counts against a shift that was not expected. One object alone cannot vouch for a leap."""
        view = self._size.max()
        doubt = SURPRISE + LEAP * min(1, np.hypot(*(shift - expected)) / view) / max(1, support)
        if heading is None:
            return doubt
        if shift @ heading < -MOST_BACK * view:  # or a new object would pass for its like that has just left
            return np.inf
        return doubt + SIDEWAYS * abs(shift[0] * heading[1] - shift[1] * heading[0]) / view

    def _overlaps(self, shift: Array) -> tuple[Array, Array]:
        """Each pair's common area, and the share of each known box that is in view.

        The former is a share of their union or, if the picture's edge cuts either, of the smaller.
        """
        moved, seen = self._known.edges + shift.tolist() * 2, self._seen.edges
        known = np.minimum(np.maximum(moved, 0), self._size.tolist() * 2)
        sides = np.minimum(known[:, None, 2:], seen[:, 2:]) - np.maximum(known[:, None, :2], seen[:, :2])
        common = np.maximum(sides[..., 0], 0) * np.maximum(sides[..., 1], 0)
        first, second = _areas(known)[:, None], _areas(seen)
        whole = np.where(self._whole, first + second - common, np.minimum(first, second))
        return common / np.maximum(whole, 1), first[:, 0] / _areas(moved)

    def _weigh(self, shift: Array) -> tuple[float, float, Array]:
        """How many objects speak for a shift and against it, and the shift that the former show."""
        overlaps, in_view = self._overlaps(shift)
        strays = (np.abs(self._pair_shifts - shift) > 2 * STANDING).any(axis=2)
        pairs = (overlaps > SAME_BOX) & (self._whole | ~strays)
        known, seen = np.nonzero(pairs & (self._alike | ~self._whole))
        alike = self._alike[known, seen]
        lost = (in_view > 0.7) & ~pairs.any(axis=1) & ~self.standing.any(axis=1)
        earlier = self._seen.centres - shift
        sprung = ((earlier > 0) & (earlier < self._size)).all(axis=1) & ~pairs.any(axis=0) & ~self.standing.any(axis=0)
        against = (lost.sum() + sprung.sum() + (pairs & self._whole & ~self._alike).sum()) / 2
        if len(known):
            shifts = self._pair_shifts[known, seen][alike if alike.any() else slice(None)]
            shift = middles(np.where(np.isnan(shifts), shift, shifts).T)
        return (len(known) + alike.sum()) / 2, against, shift

    def _candidates(self, expected: Array) -> list[Array]:
        """The shifts that the most pairs of objects agree on. Among equals, the nearest to the expected one."""
        known, seen = np.nonzero(self._alike | ~self._whole)
        shifts = self._pair_shifts[known, seen]
        shifts = np.where(np.isnan(shifts), expected, shifts)
        _, first, cell = np.unique(np.round(shifts / BIN) @ [1, 1e5], return_index=True, return_inverse=True)
        votes = np.bincount(cell, np.where(self._alike[known, seen], 1, 0.3))
        order = np.lexsort((np.hypot(*(shifts[first] - expected).T), -votes))
        return list(shifts[first[order[:CANDIDATES]]])


def _pair_shifts(known: Layout, seen: Layout, alike: Array) -> Array:
    """(known, seen, 2): by their centres or, if they are not `alike`, by the edges that neither frame cuts.

    It is NaN where no edge tells, or two disagree.
    """
    first, second = (np.where(each.cut, np.nan, each.edges) for each in (known, seen))
    moves = second - first[:, None]
    near, far = moves[..., :2], moves[..., 2:]
    by_edges = np.where(np.abs(near - far) > STANDING, np.nan, (np.fmin(near, far) + np.fmax(near, far)) / 2)
    return np.where(alike[..., None], seen.centres - known.centres[:, None], by_edges)


def _quality(support: float, against: float) -> float:
    """From -1 to 1. It soon stops rising, so that a row of equal parts does not favour the smallest shift."""
    return (support - against) / (support + against + 0.5)


def _areas(edges: Array) -> Array:
    return (edges[:, 2] - edges[:, 0]) * (edges[:, 3] - edges[:, 1])
