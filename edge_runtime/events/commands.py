"""What a station can be asked to do, apart from changing its model."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, PositiveFloat, model_validator

from edge_runtime.events.messages import Time
from edge_runtime.mqtt.parts import PartHeader
from edge_runtime.mqtt.topics import composed

EventId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Request = Annotated[str, Field(max_length=64)]
"""Any text of the sender's, which comes back in the `outcome` on model/state."""
WantedRecipe = Annotated[str, Field(max_length=128), AfterValidator(composed)]


class RollCommand(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True):
    """beltsight/STATION/roll/set. Starting a roll ends the one before it. An end may name its roll."""

    action: Literal["start", "end"]
    roll: str | None = Field(default=None, min_length=1, max_length=128)
    width_mm: PositiveFloat | None = None
    recipe: WantedRecipe | None = None
    """For a start. If the station cannot change to it, the roll does not start."""
    request: Request = ""

    @model_validator(mode="after")
    def _start_names_roll(self) -> Self:
        if self.action == "start" and self.roll is None:
            raise ValueError("a start needs the roll's name")
        if self.action == "end" and self.recipe is not None:
            raise ValueError("a recipe goes with a start")
        return self


class RecipeCommand(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    """beltsight/STATION/recipe/set."""

    recipe: WantedRecipe
    request: Request = ""


class PixelsRequest(BaseModel, frozen=True):
    """beltsight/STATION/pixels/get: the id of a defect or a sample or, with `camera`, any id for the answer."""

    id: EventId
    camera: str | None = Field(default=None, max_length=128)
    """Asks for this camera's present frame."""
    after: int | None = None
    """The number of a frame that the sender has already."""


class Greeting(BaseModel, frozen=True):
    """A station's word to any other of its name. `id` stands for one run of it.

    It goes on beltsight/STATION/pixels/get, the one topic besides events that every ACL made from deploy/mosquitto
    lets a station both write and read. A release that knows no greetings takes it for a request that it cannot meet.
    """

    id: EventId
    host: str = Field(max_length=255)
    leaving: bool = False


class PixelsPart(PartHeader, frozen=True):
    """The first line of each part on beltsight/STATION/pixels/ID. A size of 0 means that the frame is gone."""

    size: int
    frame: int | None = None
    """For a present frame, its number as in events, and its `time` of capture."""
    time: Time | None = None
    problem: str | None = None
    """Why a present frame cannot be given."""
