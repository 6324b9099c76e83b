"""Knowing each object again in every frame that shows it. Lengths are shrunk pixels."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from edge_runtime.events.messages import new_id
from edge_runtime.objects.finder import Scene
from edge_runtime.objects.outlines import Outline
from edge_runtime.objects.shift import ALIKE, STANDING, Array, Comparison, Layout
from edge_runtime.objects.surface import Mask

SAME_OBJECT, PART_OF = 0.3, 0.5
"""Two masks are of one object if they share this much of the smaller; one is part of another from this share on."""
SAME_AREA = 1.5
MAX_UNSEEN_FRAMES = 10
"""After this, an object that should be in view is gone, so that another that is put in its place is new."""
MEMORY = 0.6
"""The weight of the earlier frames in the belt's speed."""
LEAST_WAY = 8
"""The belt's heading is known once it has run this far."""


@dataclass(eq=False)
class Track:
    """One object. `outline` is its last good view."""

    outline: Outline
    id: str = field(default_factory=new_id)
    unseen_frames: int = 0
    looks: int = 0
    """How often it was sent to be judged. The tracker's user counts them."""
    settled: bool = False
    """Whether it needs no further look. The tracker's user sets this."""


@dataclass(frozen=True)
class Matched:
    """What a frame's outlines turned out to be."""

    tracks: dict[int, Track]
    """By the outline's index. A fragment of a known object has none."""
    in_view: frozenset[str]
    """The ids of those that have not left. One that the belt has taken back out will come again."""
    known: frozenset[str]
    """Those, and the ones that would be known again if the belt ran back."""
    absorbed: frozenset[str]
    """The ids of tracks that were only a part of another."""


class ObjectTracker:
    """Give `update` one camera's scenes in order. `velocity` is the belt's in the frame's pixels, if it is known."""

    def __init__(self, velocity: Array | None = None) -> None:
        self.position = np.zeros(2)
        """The belt's travel in the frame's pixels. It is exact between frames that have the same `stint`."""
        self.stint = 0
        self.way = np.zeros(2)
        """All the travel that objects have shown."""
        self._tracks: list[Track]
        self._layout: Layout
        """Where each track should be by now."""
        self.forget()
        self._given = velocity
        self._recent_way, self._recent_time = np.zeros(2), 0.0
        self._at: float | None = None
        self._shape: tuple[int, ...] = ()
        self._shift, self._size = np.zeros(2), np.ones(2)

    def update(self, scene: Scene, at: float) -> Matched:
        """Take the next frame. `at` is its time, or else its number."""
        elapsed, self._at = 0 if self._at is None else at - self._at, at
        if self._shape != (shape := (*scene.small.shape[:2], scene.shrink)):
            self._shape, self._size = shape, np.array(shape[1::-1], float)
            self.forget()
        seen = Layout.of(scene.outlines, scene.traits)
        standing = self._follow_belt(seen, elapsed, scene.shrink)
        rows, absorbed = self._match(scene.outlines, seen, standing)
        tracks = {index: self._tracks[row] for index, row in rows.items()}

        size, edges, centres = self._size, self._layout.edges, self._layout.centres
        is_due = ((centres > 0) & (centres < size)).all(axis=1).tolist()
        is_near = ((edges[:, 2:] > -size) & (edges[:, :2] < 2 * size)).all(axis=1).tolist()
        has_left = (
            ((edges[:, 2:] <= 1) | (edges[:, :2] >= size - 1)).any(axis=1) & self._is_past_middle(centres)
        ).tolist()
        matched, kept, in_view = set(rows.values()), [], set()
        for row, track in enumerate(self._tracks):
            track.unseen_frames = 0 if row in matched else track.unseen_frames + is_due[row]
            if is_near[row] and track.unseen_frames <= MAX_UNSEEN_FRAMES and track.id not in absorbed:
                kept.append(row)
                if row in matched or not has_left[row]:
                    in_view.add(track.id)
        self._tracks, self._layout = [self._tracks[row] for row in kept], Layout(self._layout.rows[kept])
        return Matched(tracks, frozenset(in_view), frozenset(track.id for track in self._tracks), frozenset(absorbed))

    def forget(self) -> None:
        """Take whatever the next frame shows for new."""
        self._tracks, self._layout = [], Layout.of([], np.empty((0, len(ALIKE))))

    def is_at_middle(self, outline: Outline) -> bool:
        """Whether no later frame will show an object of the last one nearer to the middle of the picture."""
        return bool(self._is_past_middle(outline.centre + self._shift / 2))

    def _is_past_middle(self, places: Array) -> Array:
        heading = self._heading()
        return heading is not None and (places - self._size / 2) @ heading >= 0

    def _heading(self) -> Array | None:
        way = self.way if self._given is None else self._given
        return way / np.hypot(*way) if self._given is not None or np.hypot(*way) > LEAST_WAY else None

    def _follow_belt(self, seen: Layout, elapsed: float, shrink: int) -> list[list[int]]:
        """Move the tracks with the belt, or drop them if it cannot be followed.

        Returns the pairs of a track and an outline that are in one place in the picture.
        """
        given = np.zeros(2) if self._given is None else self._given / shrink
        expected = (self._recent_way / self._recent_time if self._recent_time > 0 else given) * elapsed
        known, shift, shown, standing = self._layout, expected, False, []
        if self._tracks and len(seen.rows):
            comparison = Comparison(known, seen, self._size)
            (shift, shown), standing = comparison.best_shift(expected, self._heading()), comparison.standing
            # After a long gap, equal parts could pass for those of the last frame.
            if (np.abs(expected) >= self._size).any() and not (shown and comparison.tells_objects_apart):
                shift, shown = None, False
        elif not ((known.edges[:, 2:] > 0) & (known.edges[:, :2] < self._size)).all(axis=1).any():
            shift = np.zeros(2)  # those that have left wait just out of sight, in case the belt runs back
        if shift is None:
            self.forget()
            self._recent_way, self._recent_time, shift, standing = np.zeros(2), 0, np.zeros(2), []
        if shown:
            self._recent_way, self.way = MEMORY * self._recent_way + shift, self.way + shift
            self._recent_time = MEMORY * self._recent_time + elapsed
        self._layout.move(shift)
        self._shift, self.position, self.stint = shift, self.position + shift * shrink, self.stint + (not shown)
        return np.argwhere(standing).tolist()

    def _match(
        self, outlines: list[Outline], seen: Layout, standing: list[list[int]]
    ) -> tuple[dict[int, int], set[str]]:
        """The row of each outline's track, new or known; and the ids of the tracks that another has absorbed."""
        rows: dict[int, int] = {}
        taken, fragments, absorbed = set(), set(), set()
        # Something that is stuck in the picture is known by its place there, once the belt's own have been matched.
        for common, row, index in [
            *self._overlaps(outlines, seen),
            *((outlines[i].area, row, i) for row, i in standing),
        ]:
            track, outline = self._tracks[row], outlines[index]
            if common < SAME_OBJECT * min(track.outline.area, outline.area):
                continue
            if index not in rows and row not in taken:
                rows[index] = row
                taken.add(row)
            elif index not in rows and track.looks and common > PART_OF * outline.area:
                fragments.add(index)
            # A neighbour must not pass under the verdict of an object that was judged without it.
            elif index in rows and not (track.looks or self._tracks[rows[index]].looks or outline.clump):
                absorbed |= {row} if common > PART_OF * track.outline.area else set()
        renewed = {}
        for index, row in rows.items():
            track, outline = self._tracks[row], outlines[index]
            if not track.looks or (outline.whole and 1 / SAME_AREA < outline.area / track.outline.area < SAME_AREA):
                track.outline, renewed[row] = outline, index
        self._layout.rows[list(renewed)] = seen.rows[list(renewed.values())]
        new = [index for index in range(len(outlines)) if index not in rows and index not in fragments]
        rows |= {index: row for row, index in enumerate(new, len(self._tracks))}
        self._tracks += [Track(outlines[index]) for index in new]
        self._layout = Layout(np.vstack([self._layout.rows, seen.rows[new]]))
        return rows, {self._tracks[row].id for row in absorbed - taken}

    def _overlaps(self, outlines: list[Outline], seen: Layout) -> list[tuple[int, int, int]]:
        """How many pixels a track and an outline share, with the row of one and the index of the other. Most first."""
        edges = self._layout.edges[:, None]
        offsets = edges - seen.edges
        is_same = (np.abs(offsets) <= STANDING).all(axis=2) & (
            np.abs(self._layout.areas[:, None] / seen.areas - 1) < 0.1
        )
        meet = ((edges[..., :2] < seen.edges[:, 2:]) & (edges[..., 2:] > seen.edges[:, :2])).all(axis=2)
        rows, indices = np.nonzero(meet & ~is_same.any(axis=0) & ~is_same.any(axis=1)[:, None])
        found = [(outlines[index].area, row, index) for row, index in np.argwhere(is_same).tolist()]
        for row, index, (x, y) in zip(
            rows.tolist(), indices.tolist(), offsets[rows, indices, :2].tolist(), strict=True
        ):
            found.append(
                (_common(self._tracks[row].outline.mask, outlines[index].mask, round(x), round(y)), row, index)
            )
        return sorted(found, reverse=True)


def _common(moved: Mask, still: Mask, x: int, y: int) -> int:
    """How many pixels two masks share, if the first lies at `x` and `y` in the second."""
    first, second = moved[max(0, -y) :, max(0, -x) :], still[max(0, y) :, max(0, x) :]
    rows, columns = min(len(first), len(second)), min(first.shape[1], second.shape[1])
    return cv2.countNonZero(first[:rows, :columns] & second[:rows, :columns]) if rows and columns else 0
