"""LabelMe: a JSON file for each image."""

import math
from pathlib import Path

from pydantic import BaseModel, Field, FiniteFloat

from trainer.data.formats.annotation import Annotation, Shape, read_json
from trainer.data.formats.text import read_bytes


class _Shape(BaseModel):
    label: str = Field(pattern=r"[^\s;.,]")
    points: list[tuple[FiniteFloat, FiniteFloat]]
    shape_type: str | None = None


class _LabelMeFile(BaseModel):
    shapes: list[_Shape]
    flags: dict[str, bool] | None = None
    width: int | None = Field(None, alias="imageWidth")
    height: int | None = Field(None, alias="imageHeight")


def read_labelme(path: Path) -> Annotation | None:
    """Its shapes, and its ticked flags as labels of the whole image. None for other JSON, such as a camera's."""
    if b"shapes" not in read_bytes(path).replace(b"\0", b""):
        return None
    file = read_json(path, _LabelMeFile, "LabelMe JSON")
    flags = [Shape(name) for name, ticked in (file.flags or {}).items() if ticked]
    size = (file.width, file.height) if file.width and file.height else None
    return Annotation(path, (*map(_outline, file.shapes), *flags), size)


def _outline(shape: _Shape) -> Shape:
    if shape.shape_type == "circle" and len(shape.points) == 2:
        (x, y), radius = shape.points[0], math.dist(*shape.points)
        return Shape(shape.label, (x - radius, y - radius, x + radius, y + radius))
    return Shape.around(shape.label, [x for x, _ in shape.points], [y for _, y in shape.points])
