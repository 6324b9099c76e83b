"""Events: the messages that go through the outbox, and samples. A field with no value is left out."""

import uuid
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from edge_runtime.config.rules import Action
from edge_runtime.model.inspection import Inspection, ObjectVerdict

SCHEMA_VERSION = 1

GapReason = Literal[
    "overload",
    "unreadable",
    "incomplete",
    "black",
    "frozen",
    "no_signal",
    "error",
    "stopped",
    "no_model",
    "wrong_product",
]


def _check_year(time: datetime) -> datetime:
    if not 1900 < time.year < 9000:  # beyond these, a change of time zone can overflow
        raise ValueError("the year is out of range")
    return time


Time = Annotated[AwareDatetime, AfterValidator(_check_year)]


def new_id() -> str:
    """An id that no other event has, on any station."""
    return uuid.uuid4().hex


class Message(BaseModel):
    """What every JSON message of a station has."""

    model_config = ConfigDict(frozen=True, populate_by_name=True, use_attribute_docstrings=True, allow_inf_nan=False)

    schema_version: int = Field(default=SCHEMA_VERSION, alias="schema", le=SCHEMA_VERSION)
    """Rises only when a field changes its meaning. New fields may appear without that."""
    station: str
    time: Time
    """UTC. For a frame, the moment of capture."""

    def to_json(self) -> str:
        """The payload."""
        return self.model_dump_json(by_alias=True, exclude_none=True)


class Event(Message):
    """A message that is stored until the broker has it. It may arrive twice."""

    id: str
    """The same on every delivery of this event."""
    sequence: int = 0
    """Counts from 1 on each topic, across restarts. A missing number is a lost event."""
    roll: str | None = None
    """The roll or batch that was running."""
    recipe: str | None = None
    """The recipe under which the camera's latest frame was judged."""


class Place(BaseModel, frozen=True, use_attribute_docstrings=True):
    """A defect on the belt, in millimetres."""

    along_mm: float | None = None
    """To its leading edge, from the start of the roll or, with no roll, of the run. Needs the belt's speed."""
    across_mm: float
    """To its near edge, from the picture's left or top edge, plus the camera's offset; or from the web's edge."""
    length_mm: float
    """Along the belt."""
    width_mm: float
    """Across the belt."""


class Judged(Inspection, use_attribute_docstrings=True):
    """A frame's verdict, and where the frame came from."""

    verdict: Literal["good", "defect"]
    camera: str
    frame: int
    """Counts the camera's frames from 0 in each run. In a video, the frame's index."""
    model: str
    """The start of the model file's SHA-256."""
    image: str | None = None
    """The file, where the source is one."""
    picture: str | None = None
    """A JPEG of the defect, in base64. Left out when the station is short of space."""
    picture_box: tuple[int, int, int, int] | None = None
    """The part of the frame that the picture shows: x, y, width, height. An object's may reach beyond the frame."""


class Defect(Judged, Event):
    """beltsight/STATION/CAMERA/defect: a defective frame or, where the belt is followed, one physical defect."""

    place: Place | None = None
    mm_per_pixel: float | None = None
    """The camera's scale, if it has one."""
    object: str | None = None
    """For a loose object, the id of its `object` event. The picture is then that object alone."""
    action: Action | None = None
    """What the rules decided: `report`, `reject` or `stop`."""


class ObjectEvent(ObjectVerdict, Event):
    """beltsight/STATION/CAMERA/object: one loose object, good or not."""

    camera: str
    frame: int
    """The frame that it was judged in, counted as for a defect."""
    model: str
    image: str | None = None
    size_px: int
    """The longer side of the smallest rectangle around it."""
    size_mm: float | None = None
    place: Place | None = None
    defect: str | None = None
    """The id of its `defect` event, if it has one."""


class Sample(Judged, Message):
    """beltsight/STATION/CAMERA/sample: a frame that passed, but narrowly. It is not stored or numbered."""

    id: str
    roll: str | None = None
    recipe: str | None = None
    threshold: float
    of_an_object: bool | None = None
    """True if the picture is one loose object alone."""
    shadow: bool | None = None
    """True for an alarm of the model in shadow, on a frame that the running model did not alarm on."""


class Extent(Event):
    """beltsight/STATION/CAMERA/extent: more of a defect has come into view. The last extent of a defect holds."""

    camera: str
    defect: str
    """The id of the defect's event."""
    place: Place
    labels: list[str] | None = None
    """From the best view of the defect so far, as is `score`."""
    score: float | None = None
    action: Action | None = None


class Gap(Event):
    """beltsight/STATION/CAMERA/gap: from `time` to `until`, product passed that was not inspected."""

    camera: str
    reason: GapReason
    detail: str
    until: Time
    frames: int
    """Frames of this stretch that were received and not inspected. 0 when none came."""
    image: str | None = None
    from_mm: float | None = None
    """Measured as a place's `along_mm`."""
    to_mm: float | None = None


class RollEvent(Event):
    """beltsight/STATION/roll: a roll or batch has started or ended."""

    roll: str
    action: Literal["start", "end"]
    width_mm: float | None = None
    """At the end, the mean width if both edges were followed. Otherwise from the command, or else the cameras' view."""
    length_mm: float | None = None
    """At the end, where the belt is followed."""
    defects: int | None = None
    """At the end: how many defect events the roll had, so that a subscriber can tell that it has them all."""
    gaps: int | None = None
    """At the end: how many gap events the roll had."""
    objects: int | None = None
    """At the end: how many object events the roll had, if any."""
    extents: int | None = None
    """At the end: how many extent events the roll had."""
    inspected_width_mm: float | None = None
    """The widest unbroken stretch across the belt that the cameras inspect. A wider roll was not wholly seen."""
    ignored: int | None = None
    """At the end: how many marks the rules ignored, if any."""
