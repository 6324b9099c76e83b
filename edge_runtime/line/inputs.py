"""What the line logic is told. Times that end in _s are on the monotonic clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from edge_runtime.belt.edges import Edges
from edge_runtime.belt.geometry import Picture
from edge_runtime.belt.motion import Profile
from edge_runtime.belt.odometer import Count
from edge_runtime.belt.overlap import Preview
from edge_runtime.cameras.capture import Capture, Fault
from edge_runtime.config.camera import CameraConfig
from edge_runtime.config.station import RejectConfig
from edge_runtime.events.commands import RollCommand
from edge_runtime.frames.decode import Frame
from edge_runtime.frames.prepare import Box
from edge_runtime.model.inspection import Inspection
from edge_runtime.model.metadata import ModelInfo
from edge_runtime.objects.follower import Followed


@dataclass(frozen=True)
class Setup:
    """A camera's settings, what its frames are expected to show, and the gate that it works, if any."""

    camera: CameraConfig
    picture: Picture
    reject: RejectConfig | None = None
    has_objects: bool = False


@dataclass(frozen=True)
class Verdict:
    """An inspected frame, with the model that judged it."""

    frame: Frame
    info: ModelInfo
    model_id: str
    inspection: Inspection
    inference_s: float
    profile: Profile | None
    objects: Followed | None = None
    """For a model of loose objects. `inspection` then says nothing."""
    cut_from: Box | None = None
    """If `frame` is one object's picture, where that lies in the camera's frame."""
    recipe: str | None = None
    camera: CameraConfig | None = None
    """The camera's settings under that recipe, if there is one."""
    marks: Mapping[Box, Box] = field(default_factory=dict)
    """For a region's box, the defect's own pixels. A region that is not listed was not measured."""
    is_foreign: bool = False
    """Whether the frame is strange all over, as another product would be."""
    edges: Edges | None = None
    shifts: dict[float, float | None] | None = None
    """Those of the frame's preview, if it had one."""

    @property
    def inspections(self) -> list[Inspection]:
        """The frame's own, or those of the objects that were judged in it."""
        return [each.look.inspection for each in self.objects.seen if each.look] if self.objects else [self.inspection]


Outcome = Verdict | Preview | Fault


class Result(NamedTuple):
    """What became of the frame that was `number` to arrive."""

    number: int
    capture: Capture
    outcome: Outcome


class RollOrder(NamedTuple):
    """A command whose `recipe` is the one in use, whether or not the sender named it."""

    command: RollCommand
    replaced_recipe: str | None = None
    """If the command changed the recipe: the one before, or "" for none."""


class Tick(NamedTuple):
    """How things stand with one camera, after the results that were given so far."""

    now_s: float
    delivered_s: float
    """The camera has delivered every frame that it captured up to this time."""
    outage: Fault | None = None
    """Why no frames are coming, if none are."""
    is_open: bool = True
    waiting: int = 0
    """How many frames have arrived and have no result yet."""
    oldest: Capture | None = None
    """The first of them."""
    backlog: bool = False
    """Whether the source holds more frames, whose number is not known."""
    counts: Sequence[Count] = ()
    """The counter's values since the last tick. The line logic needs them before the results."""
    has_model: bool = True
