"""One physical defect, however many frames show it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

from edge_runtime.belt.geometry import Patch
from edge_runtime.events.messages import new_id

SLACK_PIXELS = 8
SLACK_OF_VIEW = 0.03
MAX_UNSEEN_FRAMES = 250
"""After this a track ends, so that a belt wrongly taken for stopped cannot hide later defects behind it."""


@dataclass(eq=False)
class Track:
    """A defect that is in the picture. `id` is its event's."""

    reported: Patch
    extent: Patch
    latest: Patch
    latest_view: Patch
    kind: tuple[str, ...] | None
    unseen_frames: int = 0
    id: str = field(default_factory=new_id)


class Tracker:
    """Matches each frame's defects with those seen before, by their place on the belt."""

    def __init__(self, mm_per_pixel: float) -> None:
        self._slack_mm = SLACK_PIXELS * mm_per_pixel
        self._tracks: list[Track] = []

    def update(
        self, view: Patch, sightings: Sequence[Patch], *, measured: bool, kind: tuple[str, ...] | None = None
    ) -> list[Track | None]:
        """For each sighting, a new track, or None if the defect is known.

        `view` is the belt that the frame shows. `measured` is the odometer's. A defect with no region is given as the
        whole view, with its labels as `kind`, and matches only its like.
        """
        known = [track for track in self._tracks if track.kind == kind]
        slack = (0, 0) if kind is not None else (max(self._slack_mm, SLACK_OF_VIEW * view.length), self._slack_mm)
        seen: dict[Track, list[Patch]] = {}
        new: list[Track | None] = []
        for patch in sightings:
            track = max(known, key=lambda track: track.latest.overlap(patch, *slack), default=None)
            if track is None or track.latest.overlap(patch, *slack) <= 1e-6:
                track = None if measured else self._standing_still(known, patch, view)
            if track is None:
                self._tracks.append(Track(patch, patch, patch, view, kind))
            else:
                seen.setdefault(track, []).append(patch)
            new.append(None if track else self._tracks[-1])
        for track, patches in seen.items():
            self._extend(track, reduce(Patch.joined, patches), view)
        return new

    def take_grown(self, view: Patch | None) -> list[Track]:
        """After each frame, forget the tracks that have left `view`, or all. Returns those larger than reported."""
        limit_mm = float("inf") if view is None else view.front - self._slack_mm
        gone = [each for each in self._tracks if each.latest.back < limit_mm or each.unseen_frames > MAX_UNSEEN_FRAMES]
        self._tracks = [track for track in self._tracks if track not in gone]
        for track in self._tracks:
            track.unseen_frames += 1
        return [
            track
            for track in gone
            if max(track.extent.length - track.reported.length, track.extent.width - track.reported.width)
            > 2.5 * self._slack_mm  # boxes are whole cells, so that one cell more or less means nothing
        ]

    def _standing_still(self, known: list[Track], patch: Patch, view: Patch) -> Track | None:
        """On a featureless belt, a stop shows only as a defect that keeps its place in the picture."""
        for track in known:
            travel_mm = view.front - track.latest_view.front
            in_place = track.latest.moved(travel_mm).overlap(patch) > 0.5 * patch.length * patch.width
            should_be_in_view = track.latest.back > view.front
            if in_place and should_be_in_view and _is_whole(patch, view):
                return track
        return None

    def _extend(self, track: Track, patch: Patch, view: Patch) -> None:
        if not _is_whole(patch, view):
            track.extent = track.extent.joined(patch)
        elif patch.length > track.extent.length or patch.width > track.extent.width:
            track.extent = patch if patch.length >= track.extent.length else track.extent.joined(patch)
        track.latest, track.latest_view, track.unseen_frames = patch, view, 0


def _is_whole(patch: Patch, view: Patch) -> bool:
    return view.front + 1e-6 < patch.front and patch.back < view.back - 1e-6
