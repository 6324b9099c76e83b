"""Retained messages: how a station, its cameras and its models are at present."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from edge_runtime.events.messages import Message

CameraState = Literal["starting", "ok", "no_signal", "frozen", "black", "failing", "no_model", "finished", "stopped"]


class CameraStatus(Message):
    """beltsight/STATION/CAMERA/status. Counts are for this run, and received = inspected + not_inspected."""

    camera: str
    state: CameraState
    detail: str | None = None
    received: int
    inspected: int
    not_inspected: int
    defects: int
    inspected_mm: float | None = None
    """Where the belt is followed, these two add up to all the belt that has been accounted for."""
    not_inspected_mm: float | None = None


class ClassStats(BaseModel, frozen=True):
    """The objects of one class in this run."""

    count: int
    mean_size_px: float
    mean_size_mm: float | None = None


class ObjectStats(BaseModel, frozen=True, use_attribute_docstrings=True):
    """Loose objects. Counts are for this run."""

    per_minute: float
    """Over the last minute."""
    good: int
    defect: int
    not_inspected: int
    good_share: float | None = None
    """The yield: good objects as a share of all, those that were not inspected included."""
    classes: dict[str, ClassStats]
    """By an object's first label or, if it has none, by its verdict."""


class ShadowStats(BaseModel, frozen=True, use_attribute_docstrings=True):
    """Frames since a model came into shadow, or since the station started. The last four add up to `judged`."""

    model: str
    judged: int = 0
    skipped: int = 0
    """Left out, so that the running model is not held up."""
    failed: int = 0
    both: int = 0
    """Both models alarmed."""
    only_running: int = 0
    only_shadow: int = 0
    neither: int = 0


class CameraStats(BaseModel, frozen=True, use_attribute_docstrings=True):
    """One camera's rates and times, over the last interval."""

    received_per_s: float
    inspected_per_s: float
    latency_p50_ms: float | None = None
    """From a frame's arrival until its verdict is recorded."""
    latency_p99_ms: float | None = None
    inference_p50_ms: float | None = None
    drift: float | None = None
    """How far the median score of recent good frames is from training's, in standard deviations."""
    objects: ObjectStats | None = None
    shadow: ShadowStats | None = None


class OutboxStats(BaseModel, frozen=True):
    """What waits for the broker, and what was ever given up."""

    depth: int
    bytes: int
    events_lost: int
    pictures_dropped: int
    disk_full: bool


class RejectStats(BaseModel, frozen=True, use_attribute_docstrings=True):
    """The reject output in this run."""

    connected: bool
    """Whether every coil takes what is written, and reads back the same."""
    faulty_coils: list[int] | None = None
    sent: int
    """How often a gate was shut."""
    late: int
    """Verdicts and switchings that came after their product had reached the gate."""
    failed: int
    """How often a gate should have been shut, and could not be."""


class Stats(Message):
    """beltsight/STATION/stats."""

    instance: str | None = None
    """Stands for the station's state folder, and so tells two stations of one name apart."""
    roll: str | None = None
    recipe: str | None = None
    cameras: dict[str, CameraStats]
    outbox: OutboxStats
    reject: RejectStats | None = None
    warnings: list[str]
    """What needs a person's attention, in words."""


class UpdateOutcome(BaseModel, frozen=True):
    """What became of a push, a rollback, or the choice of a recipe."""

    request: str
    accepted: bool
    message: str


class ModelState(Message):
    """beltsight/STATION/model/state."""

    instance: str | None = None
    """As in the stats. A push is signed for it."""
    models: dict[str, str]
    """The model that each camera uses. One that has none is left out."""
    settings: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """For every camera, the settings in use that a recipe can change, apart from those at their defaults."""
    shadows: dict[str, str] = Field(default_factory=dict)
    """The model that each camera has in shadow, if any."""
    recipe: str | None = None
    """The one in use."""
    recipes: list[str] = Field(default_factory=list)
    numbers: dict[str, int] = Field(default_factory=dict)
    """By which a PLC chooses recipes."""
    accepts_updates: bool
    serial: int
    """A push must carry a higher number than this."""
    outcome: UpdateOutcome | None = None


class StationStatus(BaseModel, frozen=True):
    """beltsight/STATION/status, whose payload is the bare word."""

    station: str
    state: Literal["online", "stopped", "lost"]
