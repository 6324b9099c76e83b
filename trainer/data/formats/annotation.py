"""What a labelling tool says about one image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.decode import read_image
from trainer.data.example import LabelBox
from trainer.data.formats.text import read_text

Document = TypeVar("Document", bound=BaseModel)


@dataclass(frozen=True, order=True)
class Shape:
    """A mark of one class, or of none in a mask. Without `corners` (left, top, right, bottom), it has no place."""

    label: str
    corners: tuple[float, ...] = ()

    @classmethod
    def around(cls, label: str, xs: Sequence[float], ys: Sequence[float]) -> "Shape":
        """The upright rectangle around some points."""
        return cls(label, (min(xs), min(ys), max(xs), max(ys)) if xs else ())

    def turned(self, degrees: float) -> "Shape":
        """The upright rectangle around this one, once it is turned about its centre."""
        if not self.corners or not degrees:
            return self
        left, top, right, bottom = self.corners
        cos, sin = (abs(part(math.radians(degrees))) for part in (math.cos, math.sin))
        x, y, width, height = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
        across, down = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
        return Shape(self.label, (x - across, y - down, x + across, y + down))


@dataclass(frozen=True)
class Annotation:
    """An image without shapes was looked at, and found good."""

    source: Path
    shapes: tuple[Shape, ...]
    size: tuple[int, int] | None = None
    """The width and height of the image that was labelled, if the tool records them."""
    relative: bool = False
    """Whether corners are shares of the width and height, and not pixels."""
    segmented: bool = False
    """Whether the file says that there are marks in a mask."""

    def boxes(self, image: Path, shapes: Sequence[Shape]) -> tuple[LabelBox, ...]:
        """The boxes of some of its `shapes`, in pixels of `image`. A point or a line gets one pixel of width."""
        return tuple(sorted({box for _, box in self.marks(image, shapes)}))

    def marks(self, image: Path, shapes: Sequence[Shape]) -> list[tuple[str, LabelBox]]:
        """Like `boxes`, each with its shape's label."""
        placed = [shape for shape in shapes if shape.corners]
        if not placed:
            return []
        height, width = read_image(image).shape[:2]
        if self.size and self.size != (width, height):
            raise BeltsightError(
                f"{self.source}: was drawn on {self.size[0]} x {self.size[1]} pixels, and {image} is {width} x "
                f"{height} when upright. Use the photo as it was labelled, or label it again."
            )
        across, down = (width, height) if self.relative else (1, 1)
        marks = []
        for shape in placed:
            left, top, right, bottom = shape.corners
            box = left * across, top * down, max(1, (right - left) * across), max(1, (bottom - top) * down)
            if not (all(map(math.isfinite, box)) and touches(box, width, height)):
                raise BeltsightError(f"{self.source}: has a box outside {image}: {list(box)}. Draw it again.")
            marks.append((shape.label, (round(box[0], 2), round(box[1], 2), round(box[2], 2), round(box[3], 2))))
        return marks


def touches(box: LabelBox, width: int, height: int) -> bool:
    """Whether any of a box lies in an image of this size."""
    return box[0] < width and box[1] < height and box[0] + box[2] > 0 and box[1] + box[3] > 0


def read_json(path: Path, document: type[Document], tool: str) -> Document:
    """A JSON file of `tool`, checked against `document`."""
    try:
        return document.model_validate_json(read_text(path))
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        place = f" at {'.'.join(map(str, problem['loc']))}" if problem["loc"] else ""
        raise BeltsightError(f"{path}: is not valid {tool}{place}: {problem['msg']}. Export it again.") from error
