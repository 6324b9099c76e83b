"""What the line logic is told. Times that end in _s are on the monotonic clock."""

from dataclasses import dataclass
from typing import NamedTuple

from edge_runtime.belt.motion import Profile
from edge_runtime.cameras.capture import Capture, Fault
from edge_runtime.frames.decode import Frame
from edge_runtime.model.inspection import Inspection
from edge_runtime.model.metadata import ModelInfo


@dataclass(frozen=True)
class Verdict:
    """An inspected frame, with the model that judged it."""

    frame: Frame
    info: ModelInfo
    model_id: str
    inspection: Inspection
    inference_s: float
    profile: Profile | None


class Result(NamedTuple):
    """What became of the frame that was `number` to arrive."""

    number: int
    capture: Capture
    outcome: Verdict | Fault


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
