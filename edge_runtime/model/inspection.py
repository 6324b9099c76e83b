"""The result of inspecting one frame. `classify` lines and MQTT events carry these fields."""

from typing import Literal

from pydantic import BaseModel

from edge_runtime.frames.prepare import Box


class Region(BaseModel, frozen=True):
    """Where a defect is."""

    box: Box
    label: str
    score: float


class Inspection(BaseModel, frozen=True):
    """A frame's verdict. `score` rises with the evidence for a defect; regions come strongest first."""

    verdict: Literal["good", "defect"]
    labels: list[str]
    score: float
    regions: list[Region]
