"""How far the belt has moved between two frames, from the objects that both show. Lengths are shrunk pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from edge_runtime.objects.outlines import Outline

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
SURPRISE, SIDEWAYS, UNRELATED = 0.2, 3.0, 0.35
"""What counts against a shift, beside its support of -1 to 1: that it was not expected; each view's length by which
it runs across the belt; and that the frames have nothing in common, although they should."""


@dataclass(frozen=True)
class Layout:
    """Some objects' places. Each array has a row for each object."""

    edges: Array
    """Left, top, right and bottom."""
    centres: Array
    cut: Array
    traits: Array

    @classmethod
    def of(cls, outlines: Sequence[Outline], traits: Array, moved: Array = 0) -> "Layout":
        """`moved` is each outline's x and y since it was seen."""
        rows = np.array([(*each.edges, *each.centre, *each.cut) for each in outlines], float).reshape(-1, 10)
        rows[:, :6] += np.tile(moved, 3) if np.ndim(moved) else 0
        return cls(rows[:, :4], rows[:, 4:6], rows[:, 6:] > 0, traits[:, : len(ALIKE)])


class Comparison:
    """The objects that were known, against those of a new frame of `size`: its width and height."""

    def __init__(self, known: Layout, seen: Layout, size: Array) -> None:
        self._known, self._seen, self._size = known, seen, size
        self._whole = ~known.cut.any(axis=1)[:, None] & ~seen.cut.any(axis=1)
        self._alike = self._whole & (np.abs(known.traits[:, None] - seen.traits) < ALIKE).all(axis=2)
        sides = [each.edges[:, 2:] - each.edges[:, :2] for each in (known, seen)]
        self._alike &= (np.abs(sides[0][:, None] - sides[1]) <= STANDING + ALIKE[0] * sides[1]).all(axis=2)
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
            view = self._size.max()
            doubt = SURPRISE * (1 + min(1, np.hypot(*(shift - expected)) / view))
            if heading is not None:
                doubt += SIDEWAYS * abs(shift[0] * heading[1] - shift[1] * heading[0]) / view
            if support and (quality := _quality(support, against) - doubt) > best[0]:
                best = (quality, shift, True)
        return (best[1], best[2]) if best[0] > -(0 if heading is None else UNRELATED) - 1e-9 else (None, False)

    def _overlaps(self, shift: Array) -> tuple[Array, Array]:
        """Each pair's common area, and the share of each known box that is in view.

        The former is a share of their union or, if the picture's edge cuts either, of the smaller.
        """
        moved, seen = self._known.edges + np.tile(shift, 2), self._seen.edges
        known = moved.clip(0, np.tile(self._size, 2))
        sides = np.minimum(known[:, None, 2:], seen[:, 2:]) - np.maximum(known[:, None, :2], seen[:, :2])
        common = np.maximum(sides[..., 0], 0) * np.maximum(sides[..., 1], 0)
        first, second = _areas(known)[:, None], _areas(seen)
        whole = np.where(self._whole, first + second - common, np.minimum(first, second))
        return common / np.maximum(whole, 1), first[:, 0] / _areas(moved)

    def _weigh(self, shift: Array) -> tuple[float, float, Array]:
        """How many objects speak for a shift and against it, and the shift that the former show."""
        overlaps, in_view = self._overlaps(shift)
        pairs = overlaps > SAME_BOX
        known, seen = np.nonzero(pairs & (self._alike | ~self._whole))
        alike = self._alike[known, seen]
        lost = (in_view > 0.7) & ~pairs.any(axis=1) & ~self.standing.any(axis=1)
        earlier = self._seen.centres - shift
        sprung = ((earlier > 0) & (earlier < self._size)).all(axis=1) & ~pairs.any(axis=0) & ~self.standing.any(axis=0)
        against = (lost.sum() + sprung.sum() + (pairs & self._whole & ~self._alike).sum()) / 2
        if alike.any():
            shift = np.median(self._seen.centres[seen[alike]] - self._known.centres[known[alike]], axis=0)
        elif len(known):
            shift = np.median(self._pair_shifts(known, seen, shift), axis=0)
        return (len(known) + alike.sum()) / 2, against, shift

    def _pair_shifts(self, known: Array, seen: Array, otherwise: Array) -> Array:
        """By the edges that neither frame cuts. Where none tells, or two disagree, it is `otherwise`."""
        moves = (self._seen.edges[seen] - self._known.edges[known]).reshape(-1, 2, 2)
        valid = ~(self._seen.cut[seen] | self._known.cut[known]).reshape(-1, 2, 2)
        counts = valid.sum(axis=1)
        tells = (counts == 1) | ((counts == 2) & (np.abs(moves[:, 0] - moves[:, 1]) <= 2))
        return np.where(tells, (moves * valid).sum(axis=1) / np.maximum(counts, 1), otherwise)

    def _candidates(self, expected: Array) -> list[Array]:
        """The shifts that the most pairs of objects agree on. Among equals, the nearest to the expected one."""
        known, seen = np.nonzero(self._alike | ~self._whole)
        shifts = self._pair_shifts(known, seen, expected)
        _, first, cell = np.unique(np.round(shifts / BIN) @ [1, 1e5], return_index=True, return_inverse=True)
        votes = np.bincount(cell, np.where(self._alike[known, seen], 1, 0.3))
        order = np.lexsort((np.hypot(*(shifts[first] - expected).T), -votes))
        return list(shifts[first[order[:CANDIDATES]]])


def _quality(support: float, against: float) -> float:
    """From -1 to 1. It soon stops rising, so that a row of equal parts does not favour the smallest shift."""
    return (support - against) / (support + against + 0.5)


def _areas(edges: Array) -> Array:
    return (edges[:, 2] - edges[:, 0]) * (edges[:, 3] - edges[:, 1])
