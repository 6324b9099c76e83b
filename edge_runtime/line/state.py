"""What the line logic carries over a restart. It is stored in one transaction with the events that changed it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from edge_runtime.belt.geometry import Patch
from edge_runtime.belt.odometer import Fix
from edge_runtime.belt.tracker import Track
from edge_runtime.config.camera import CameraConfig
from edge_runtime.frames.prepare import Box
from edge_runtime.line.coverage import Frontier
from edge_runtime.line.due import Span
from edge_runtime.line.gaps import OpenGap

NOTE = "line"
UNKNOWN_DOWNTIME_S = 60
"""Assumed when the time of day has gone backwards."""


@dataclass(frozen=True)
class Roll:
    """A roll or batch, as its command gave it."""

    roll: str
    width_mm: float | None
    recipe: str | None = None
    """The one in use at its start."""


@dataclass
class Web:
    """The mean places of a web's edges, over `frames` frames. A side that is not followed has the picture's border."""

    edges: str
    """The setting."""
    near_mm: float = 0
    far_mm: float = 0
    frames: int = 0

    def add(self, near_mm: float, far_mm: float) -> None:
        """Take one more frame."""
        self.frames += 1
        self.near_mm += (near_mm - self.near_mm) / self.frames
        self.far_mm += (far_mm - self.far_mm) / self.frames

    @property
    def across_mm(self) -> tuple[float, float]:
        """From the near edge, if the camera sees both."""
        return (0, self.far_mm - self.near_mm) if self.edges == "both" else (self.near_mm, self.far_mm)


@dataclass
class Tally:
    """One camera's share of a roll: where it began on the odometer, and its events."""

    roll: str | None
    origin_mm: float
    defects: int = 0
    gaps: int = 0
    length_mm: float | None = None
    objects: int = 0
    extents: int = 0
    across_mm: tuple[float, float] | None = None
    """At the roll's end, the near and far edge of what the camera inspects."""
    ignored: int = 0
    recipe: str | None = None
    """At the roll's end."""
    web: Web | None = None


@dataclass(frozen=True)
class Awaited:
    """A loose object that has been seen, and has no event yet: its best view so far, and its place on the belt."""

    box: Box
    size_px: int
    patch: Patch
    frame: int
    at_s: float
    model: str
    image: str | None


@dataclass
class RollChange:
    """A command that is announced once every camera has accounted for what it captured before `at_s`."""

    at_s: float
    ended: Roll | None
    started: Roll | None
    tallies: dict[str, Tally] = field(default_factory=dict)
    replaced_recipe: str | None = None
    """As in `RollOrder`."""


@dataclass
class Progress:
    """One camera's state."""

    tally: Tally
    fix: Fix
    frontier: Frontier
    open_gap: OpenGap | None = None
    tracks: list[Track] = field(default_factory=list)
    due: list[Span] = field(default_factory=list)
    bookmark: int | tuple[int, str] = 0
    """The last picture of a watched folder that has a result. Version 1 gave its time of change and its path."""
    recorded: bool = False
    """Whether the source was a folder or a video."""
    due_at_valves: list[list[Span]] = field(default_factory=list)
    """As `due`, for each valve after the first."""
    objects: dict[str, Awaited] = field(default_factory=dict)
    recipe: str | None = None
    """That of the latest frame."""
    in_mid_recording: bool = False
    """Whether a folder or a video has frames left."""
    edge_mm: float | None = None
    """If the camera follows only a web's near edge, where that last was. The cameras beside it measure from there."""


@dataclass
class LineState:
    """The whole line's state. Every field whose name ends in _s is a moment on the monotonic clock."""

    at_s: float
    roll: Roll | None = None
    changes: list[RollChange] = field(default_factory=list)
    cameras: dict[str, Progress] = field(default_factory=dict)
    owes_stop: bool = False
    """Whether a rule has asked to stop the line, and the PLC has not yet taken that."""

    @property
    def edge_mm(self) -> float:
        """Where the web's near edge lies, for a camera that does not see it."""
        return next((each.edge_mm for each in self.cameras.values() if each.edge_mm is not None), 0)


_ADAPTER = TypeAdapter(LineState)


def as_notes(state: LineState, unix_time: float) -> dict[str, Any]:
    """A copy for the outbox. `unix_time` is the time of day at `state.at_s`."""
    return {NOTE: {"unix_time": unix_time, "state": _ADAPTER.dump_python(state, mode="json")}}


def from_notes(
    note: Callable[[str], Any], cameras: Mapping[str, CameraConfig], now_s: float, unix_time: float
) -> LineState:
    """The stored state, with its moments moved to this run's clock."""
    saved = note(NOTE)
    try:
        if saved is None:
            return _from_version_1(note, cameras, now_s, unix_time)
        shift_s = now_s - _downtime_s(saved["unix_time"], unix_time) - saved["state"]["at_s"]
        return _ADAPTER.validate_python(_shifted(saved["state"], shift_s))
    except (LookupError, TypeError, ValueError):  # garbled with its outbox. A roll that has no end never passes.
        return LineState(now_s)


def _downtime_s(then: float, now: float) -> float:
    return now - then if now >= then else UNKNOWN_DOWNTIME_S


def _shifted(value: Any, shift_s: float) -> Any:
    if isinstance(value, list):
        return [_shifted(each, shift_s) for each in value]
    if isinstance(value, dict):
        return {
            key: each + shift_s if key.endswith("_s") and isinstance(each, int | float) else _shifted(each, shift_s)
            for key, each in value.items()
        }
    return value


def _from_version_1(
    note: Callable[[str], Any], cameras: Mapping[str, CameraConfig], now_s: float, unix_time: float
) -> LineState:
    state = LineState(now_s, Roll(**note("roll")) if note("roll") else None)
    for name, camera in cameras.items():
        if old := note(f"camera {name}"):
            at_s, mm = now_s - _downtime_s(old["accounted_at"] or unix_time, unix_time), old["accounted_mm"]
            tally = Tally(old["roll"], 0, old["defects"], old["gaps"])
            fix = Fix(at_s, mm - (camera.mm_per_frame or 0))
            bookmark = (old["bookmark"][0], old["bookmark"][1]) if old["bookmark"] else 0
            state.cameras[name] = Progress(tally, fix, Frontier(at_s, mm), bookmark=bookmark)
            state.at_s = min(state.at_s, at_s)
    return state
