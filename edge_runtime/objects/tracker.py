"""Knowing each object again in every frame that shows it. Lengths are shrunk pixels."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from edge_runtime.events.messages import new_id
from edge_runtime.objects.finder import Scene
from edge_runtime.objects.outlines import Outline
from edge_runtime.objects.shift import Array, Comparison, Layout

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
    """One object. `outline` is its last good view, since when it has `moved` by x and y."""

    outline: Outline
    traits: Array
    moved: Array = field(default_factory=lambda: np.zeros(2))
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
    known: frozenset[str]
    """The ids of those in view, and of those that would be known again if the belt ran back."""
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
        self._tracks: list[Track] = []
        self._given = velocity
        self._recent_way, self._recent_time = np.zeros(2), 0.0
        self._at: float | None = None
        self._shape: tuple[int, ...] = ()
        self._shift, self._size = np.zeros(2), np.ones(2)

    def update(self, scene: Scene, at: float) -> Matched:
        """Take the next frame. `at` is its time, or else its number."""
        elapsed, self._at = 0 if self._at is None else at - self._at, at
        if self._shape != (shape := (*scene.small.shape[:2], scene.shrink)):
            self._tracks, self._shape, self._size = [], shape, np.array(shape[1::-1], float)
        seen = Layout.of(scene.outlines, scene.traits)
        standing = self._follow_belt(seen, elapsed, scene.shrink)
        tracks, absorbed = self._match(scene, seen, standing)

        edges = self._layout().edges
        in_view = ((edges[:, 2:] > 1) & (edges[:, :2] < self._size - 1)).all(axis=1)
        near = ((edges[:, 2:] > -self._size) & (edges[:, :2] < 2 * self._size)).all(axis=1)
        matched, kept, shown = set(tracks.values()), [], set()
        for track, is_in_view, is_near in zip(self._tracks, in_view.tolist(), near.tolist(), strict=True):
            track.unseen_frames = 0 if track in matched else track.unseen_frames + (is_in_view and self._is_due(track))
            if is_near and track.unseen_frames <= MAX_UNSEEN_FRAMES and track.id not in absorbed:
                kept.append(track)
                if is_in_view or track in matched:
                    shown.add(track.id)
        self._tracks = kept
        return Matched(tracks, frozenset(shown), frozenset(track.id for track in kept), frozenset(absorbed))

    def forget(self) -> None:
        """Take whatever the next frame shows for new."""
        self._tracks = []

    def is_at_middle(self, outline: Outline) -> bool:
        """Whether no later frame will show an object of the last one nearer to the middle of the picture."""
        heading = self._heading()
        return heading is not None and bool((outline.centre + self._shift / 2 - self._size / 2) @ heading >= 0)

    def _heading(self) -> Array | None:
        way = self.way if self._given is None else self._given
        return way / np.hypot(*way) if self._given is not None or np.hypot(*way) > LEAST_WAY else None

    def _layout(self) -> Layout:
        tracks = self._tracks
        traits = np.array([each.traits for each in tracks]) if tracks else np.empty((0, 4))
        return Layout.of(
            [each.outline for each in tracks], traits, np.reshape([each.moved for each in tracks], (-1, 2))
        )

    def _is_due(self, track: Track) -> bool:
        x, y = track.outline.centre + track.moved
        return bool(0 < x < self._size[0] and 0 < y < self._size[1])

    def _follow_belt(self, seen: Layout, elapsed: float, shrink: int) -> Array:
        """Move the tracks with the belt, or drop them if it cannot be followed. Returns `Comparison.standing`."""
        given = np.zeros(2) if self._given is None else self._given / shrink
        expected = (self._recent_way / self._recent_time if self._recent_time > 0 else given) * elapsed
        known, shift, shown, standing = self._layout(), expected, False, None
        if self._tracks and len(seen.edges):
            comparison = Comparison(known, seen, self._size)
            (shift, shown), standing = comparison.best_shift(expected, self._heading()), comparison.standing
            # After a long gap, equal parts could pass for those of the last frame.
            if (np.abs(expected) >= self._size).any() and not (shown and comparison.tells_objects_apart):
                shift, shown = None, False
        elif not ((known.edges[:, 2:] > 0) & (known.edges[:, :2] < self._size)).all(axis=1).any():
            shift = np.zeros(2)  # those that have left wait just out of sight, in case the belt runs back
        if shift is None:
            self._tracks, self._recent_way, self._recent_time, shift, standing = [], np.zeros(2), 0, np.zeros(2), None
        if shown:
            self._recent_way, self._recent_time = (
                MEMORY * self._recent_way + shift,
                MEMORY * self._recent_time + elapsed,
            )
            self.way = self.way + shift
        for track in self._tracks:
            track.moved = track.moved + shift
        self._shift, self.position, self.stint = shift, self.position + shift * shrink, self.stint + (not shown)
        return np.zeros((len(self._tracks), len(seen.edges)), bool) if standing is None else standing

    def _match(self, scene: Scene, seen: Layout, standing: Array) -> tuple[dict[int, Track], set[str]]:
        """Each outline's track, new or known, and the ids of the tracks that another has absorbed."""
        known, outlines = self._layout().edges[:, None], scene.outlines
        meet = ((known[..., :2] < seen.edges[:, 2:]) & (known[..., 2:] > seen.edges[:, :2])).all(axis=2)
        pairs = [(self._tracks[row], index) for row, index in np.argwhere(meet).tolist()]
        shared = sorted(((_common(track, outlines[i]), track, i) for track, i in pairs), key=lambda each: -each[0])
        # Something that is stuck in the picture is known by its place there, once the belt's own have been matched.
        shared += [(outlines[i].area, self._tracks[row], i) for row, i in np.argwhere(standing).tolist()]
        tracks: dict[int, Track] = {}
        taken, fragments, absorbed = set(), set(), set()
        for common, track, index in shared:
            if common < SAME_OBJECT * min(track.outline.area, outlines[index].area):
                continue
            if index not in tracks and track not in taken:
                tracks[index] = track
                taken.add(track)
            elif index not in tracks and track.looks and common > PART_OF * outlines[index].area:
                fragments.add(index)
            # A neighbour must not pass under the verdict of an object that was judged without it.
            elif index in tracks and not (track.looks or tracks[index].looks or outlines[index].clump):
                absorbed |= {track.id} if common > PART_OF * track.outline.area else set()
        absorbed -= {track.id for track in taken}
        for index, outline in enumerate(outlines):
            if index in tracks:
                track = tracks[index]
                is_like = 1 / SAME_AREA < outline.area / track.outline.area < SAME_AREA
                if not track.looks or (outline.whole and is_like):
                    track.outline, track.traits, track.moved = outline, scene.traits[index], np.zeros(2)
            elif index not in fragments:
                tracks[index] = Track(outline, scene.traits[index])
                self._tracks.append(tracks[index])
        return tracks, absorbed


def _common(track: Track, outline: Outline) -> int:
    """How many pixels an outline shares with where a track should be."""
    old, (moved_x, moved_y) = track.outline, track.moved.tolist()
    x, y = round(old.x + moved_x) - outline.x, round(old.y + moved_y) - outline.y
    first, second = old.mask[max(0, -y) :, max(0, -x) :], outline.mask[max(0, y) :, max(0, x) :]
    rows, columns = min(len(first), len(second)), min(first.shape[1], second.shape[1])
    return cv2.countNonZero(first[:rows, :columns] & second[:rows, :columns]) if rows and columns else 0
