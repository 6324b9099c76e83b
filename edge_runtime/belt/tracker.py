"""One physical defect, however many frames show it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from edge_runtime.belt.geometry import Patch
from edge_runtime.config.rules import Action
from edge_runtime.events.messages import new_id

SLACK_PIXELS = 8
GROWTH_PIXELS = 3
SLACK_OF_VIEW = 0.03
MAX_UNSEEN_FRAMES = 250
"""After this a track ends, so that a belt wrongly taken for stopped cannot hide later defects behind it."""
SCORE_CHANGE = 0.1
"""A score that moves by this share is worth a revision."""


@dataclass(frozen=True)
class Sighting:
    """A defect as one frame shows it. One that the model cannot locate has the whole view as its patch."""

    patch: Patch
    labels: tuple[str, ...]
    score: float
    located: bool = True
    edge_mm: float = 0
    """Where the web's near edge was, if it is followed."""
    mark: Patch | None = None
    """Its measured pixels. `patch` is the model's region, which tells better whether two sightings are one defect."""

    @property
    def extent(self) -> Patch:
        """As closely as it is known."""
        return self.mark or self.patch


@dataclass(eq=False)
class Track:
    """A defect that is in the picture. `id` is its event's."""

    reported: Sighting
    best: Sighting
    """Its extent so far, with the labels and score of its best view."""
    seen_whole: bool
    latest: Patch
    latest_view: Patch
    unseen_frames: int = 0
    id: str = field(default_factory=new_id)
    action: Action = "reject"
    """The most severe so far. While it is "ignore", the defect has no event."""


class Tracker:
    """Matches each frame's defects with those seen before, by their place on the belt. It changes `tracks` in place."""

    def __init__(self, mm_per_pixel: float, tracks: list[Track]) -> None:
        self._slack_mm = SLACK_PIXELS * mm_per_pixel
        self._mm_per_pixel = mm_per_pixel
        self._tracks = tracks

    def update(self, view: Patch, sightings: Sequence[Sighting], *, measured: bool) -> list[tuple[Track, bool]]:
        """For each sighting, its track, and whether that is new.

        `view` is the belt that the frame shows. `measured` is the odometer's.
        """
        matches = [self._match(sighting, view) for sighting in sightings]
        # A track that is where it should be does not stand still, whatever has come to its old place in the picture.
        missing = [] if measured else [track for track in self._tracks if track not in matches]
        seen: dict[Track, list[Sighting]] = {}
        found = []
        for sighting, match in zip(sightings, matches, strict=True):
            if track := match or _standing_still(missing, sighting.patch, view):
                seen.setdefault(track, []).append(sighting)
            else:
                patch = sighting.patch
                self._tracks.append(Track(sighting, sighting, _is_whole(patch, view), patch, view))
            found.append((track or self._tracks[-1], not track))
        for track, parts in seen.items():
            patch = reduce(Patch.joined, (part.patch for part in parts))
            mark = reduce(Patch.joined, (part.extent for part in parts))
            self._extend(track, replace(max(parts, key=lambda part: part.score), patch=patch, mark=mark), view)
        return found

    def take_revised(self, view: Patch | None) -> list[Track]:
        """After each frame, forget the tracks that have left `view`, or all.

        Returns those that have a new label, and those that left with another size or score than was reported.
        An ignored one is returned once, when it leaves.
        """
        limit_mm = float("inf") if view is None else view.front - self._slack_mm
        revised, staying = [], []
        for track in self._tracks:
            gone = track.latest.back < limit_mm or track.unseen_frames > MAX_UNSEEN_FRAMES
            is_revised = track.best.labels != track.reported.labels or (gone and self._has_changed(track))
            if gone if track.action == "ignore" else is_revised:
                track.reported = track.best
                revised.append(track)
            if not gone:
                track.unseen_frames += 1
                staying.append(track)
        self._tracks[:] = staying
        return revised

    def _has_changed(self, track: Track) -> bool:
        best, reported = track.best, track.reported
        growth_mm = max(best.extent.length - reported.extent.length, best.extent.width - reported.extent.width)
        grown = growth_mm > GROWTH_PIXELS * self._mm_per_pixel
        return grown or abs(best.score - reported.score) > SCORE_CHANGE * abs(reported.score)

    def _match(self, sighting: Sighting, view: Patch) -> Track | None:
        patch, slack = sighting.patch, (max(self._slack_mm, SLACK_OF_VIEW * view.length), self._slack_mm)
        if sighting.located:
            like = [track for track in self._tracks if track.best.located]
        else:
            like = [track for track in self._tracks if not track.best.located and track.best.labels == sighting.labels]
            slack = (0, 0)
        track = max(like, key=lambda track: track.latest.overlap(patch, *slack), default=None)
        return track if track and track.latest.overlap(patch, *slack) > 1e-6 else None

    def _extend(self, track: Track, sighting: Sighting, view: Patch) -> None:
        track.unseen_frames = 0
        if not sighting.located:  # it stays the one picture's length, or every frame would join the one before
            return
        patch, whole = sighting.patch, _is_whole(sighting.patch, view)
        region = _grown(track.best.patch, patch, whole)
        mark = _grown(track.best.extent, sighting.extent, _is_whole(sighting.extent, view))
        better = (whole, sighting.score) > (track.seen_whole, track.best.score)
        track.best = replace(sighting if better else track.best, patch=region, mark=mark)
        track.seen_whole, track.latest, track.latest_view = track.seen_whole or whole, patch, view


def _grown(extent: Patch, seen: Patch, whole: bool) -> Patch:
    if whole and seen.length >= extent.length and seen.width >= extent.width:
        return seen
    return extent.joined(seen) if not whole or seen.length > extent.length or seen.width > extent.width else extent


def _standing_still(known: list[Track], patch: Patch, view: Patch) -> Track | None:
    """On a featureless belt, a stop shows only as a defect that keeps its place in the picture."""
    for track in known:
        travel_mm = view.front - track.latest_view.front
        in_place = track.latest.moved(travel_mm).overlap(patch) > 0.5 * patch.length * patch.width
        should_be_in_view = track.latest.back > view.front
        if track.best.located and in_place and should_be_in_view and _is_whole(patch, view):
            return track
    return None


def _is_whole(patch: Patch, view: Patch) -> bool:
    return view.front + 1e-6 < patch.front and patch.back < view.back - 1e-6
