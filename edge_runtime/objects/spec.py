"""What a model of loose objects knows of its belt and its objects. It is stored in the model's metadata."""

from functools import cached_property
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, FiniteFloat, PositiveFloat, PositiveInt

from edge_runtime.frames.prepare import FrameSpec

Shrink = Literal[2, 4, 8, 16]


class EmptyBelt(BaseModel):
    """The belt with nothing on it, in the terms of `surface.measure`: brightness, grain and, in colour, two hues."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    frame: FrameSpec
    frame_size: tuple[PositiveInt, PositiveInt]
    """The width and height of the frames that showed it."""
    shrink: Shrink
    """Objects are sought in a picture that is this many times smaller."""
    levels: list[FiniteFloat]
    deviations: list[PositiveFloat]
    limit: PositiveFloat
    """What differs from the belt by this many deviations is not belt."""
    still_png: bytes
    """The usual shrunk frame, with the grain as a last channel. That is 0 beside the belt."""

    @cached_property
    def still(self) -> NDArray[np.uint8]:
        """`still_png` as (rows, columns, 4)."""
        return np.asarray(cv2.imdecode(np.frombuffer(self.still_png, np.uint8), cv2.IMREAD_UNCHANGED), np.uint8)


class Sizes(BaseModel, frozen=True):
    """Areas, in the frame's pixels."""

    least: PositiveFloat
    """Anything smaller is dirt."""
    piece: PositiveFloat
    """Objects that touch are split only into pieces this large."""
    most: PositiveFloat
    """Anything larger, with a notch in its outline, is several objects."""


class ObjectSpec(BaseModel, frozen=True):
    """How objects are found, and cut out for the model's graph."""

    belt: EmptyBelt
    sizes: Sizes
    shaped: bool
    """Whether objects have a shape of their own. Otherwise each is judged as a piece of a surface."""
    side: PositiveInt
    """The least side of an object's picture."""
    usual: list[tuple[FiniteFloat, FiniteFloat]]
    """The bounds of each of a scene's `traits`. An object beyond them is foreign."""

    def is_foreign(self, traits: NDArray[np.float64]) -> bool:
        """Whether an object's size, tone or grain is far from those of all that were taught."""
        return any(not low <= trait <= high for trait, (low, high) in zip(traits, self.usual, strict=False))

    def for_graph(self, picture: FrameSpec) -> "ObjectSpec":
        """With a grey frame refused, if the graph has learnt coloured objects."""
        frame = self.belt.frame.model_copy(update={"needs_colour": picture.needs_colour})
        return self.model_copy(update={"belt": self.belt.model_copy(update={"frame": frame})})

    def __str__(self) -> str:
        share = (self.belt.still[..., 3] > 0).mean()
        return (
            f"each is judged {'with its outline' if self.shaped else 'by its texture'}; the belt fills {share:.0%} of "
            f"the frame; anything under {self.sizes.least**0.5:.0f} x {self.sizes.least**0.5:.0f} pixels is dirt"
        )
