"""What the line logic finds. The outputs make MQTT messages of these."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from edge_runtime.config.rules import Action
from edge_runtime.events.messages import Place
from edge_runtime.line.gaps import Stretch
from edge_runtime.line.inputs import Result, Verdict
from edge_runtime.line.state import Awaited
from edge_runtime.model.inspection import Inspection, ObjectVerdict


@dataclass(frozen=True)
class DefectFound:
    """A defective frame or, where the belt is followed, a defect at first sight. `inspection` is its own part."""

    camera: str
    roll: str | None
    id: str
    result: Result
    verdict: Verdict
    inspection: Inspection
    place: Place | None
    object_id: str | None = None
    action: Action = "reject"
    mm_per_pixel: float | None = None


@dataclass(frozen=True)
class ObjectFound:
    """A loose object has its verdict, or has gone without one."""

    camera: str
    roll: str | None
    id: str
    sight: Awaited
    own: ObjectVerdict
    place: Place | None
    size_mm: float | None
    defect_id: str | None
    recipe: str | None = None


@dataclass(frozen=True)
class DefectRevised:
    """More of a defect has come into view."""

    camera: str
    roll: str | None
    id: str
    at_s: float
    labels: Sequence[str]
    score: float
    place: Place
    action: Action = "reject"
    recipe: str | None = None


@dataclass(frozen=True)
class GapFound:
    """Product that was not inspected. `origin_mm` is where its roll began, or None if the belt is not followed."""

    camera: str
    roll: str | None
    stretch: Stretch
    origin_mm: float | None
    recipe: str | None = None


@dataclass(frozen=True)
class NearMiss:
    """A frame that passed narrowly."""

    camera: str
    roll: str | None
    result: Result
    verdict: Verdict


@dataclass(frozen=True)
class RollChanged:
    """A roll has started or ended. Only an end has the totals."""

    action: Literal["start", "end"]
    roll: str
    at_s: float
    width_mm: float | None
    length_mm: float | None = None
    defects: int | None = None
    gaps: int | None = None
    objects: int | None = None
    extents: int | None = None
    inspected_width_mm: float | None = None
    ignored: int | None = None
    recipe: str | None = None


Finding = DefectFound | DefectRevised | GapFound | NearMiss | ObjectFound | RollChanged
