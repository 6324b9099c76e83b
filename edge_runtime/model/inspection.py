"""The result of inspecting one frame. `classify` lines and MQTT events carry these fields."""

from typing import Literal

from pydantic import BaseModel

from edge_runtime.frames.prepare import Box

VerdictName = Literal["good", "defect", "not_inspected"]


class Region(BaseModel, frozen=True):
    """Where a defect is."""

    box: Box
    label: str
    score: float


class Inspection(BaseModel, frozen=True):
    """A frame's verdict. `score` rises with the evidence for a defect; regions come strongest first."""

    verdict: VerdictName
    """Only a frame of loose objects can be `not_inspected`: it has no defect, and an object that was not judged."""
    labels: list[str]
    score: float
    regions: list[Region]


class ObjectVerdict(BaseModel, frozen=True, use_attribute_docstrings=True):
    """One loose object."""

    box: Box
    """Where it lies in the frame: x, y, width, height."""
    verdict: VerdictName
    """`not_inspected` if it was not seen whole, or could not be told from its neighbours."""
    labels: list[str]
    score: float | None = None


class ObjectsInspection(Inspection, frozen=True):
    """A frame of loose objects. Its own verdict, score and regions are those of its worst objects."""

    objects: list[ObjectVerdict]
