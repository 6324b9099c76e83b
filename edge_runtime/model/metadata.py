"""What a model file says about itself. models/README.md describes the format."""

from typing import Any, Literal

from pydantic import BaseModel, FiniteFloat, PositiveInt, ValidationError

from edge_runtime.errors import ModelError
from edge_runtime.frames.prepare import FrameSpec
from edge_runtime.objects.spec import ObjectSpec

FORMAT_VERSION = 3
"""A model is written in the oldest format that can hold it: 2 for a part, and 3 for loose objects."""
VERSION_KEY = "beltsight.format"
INFO_KEY = "beltsight.info"
THRESHOLD = "threshold"
"""The name of the initializer that the score is compared with."""
SHARD = "shard"
"""The name of the optional input [i, n] by which a detector inspects every n-th window, from the i-th on."""
DEFAULT_SHARD = "share"
"""The name of the initializer, [0, 1], that stands in for SHARD when it is not given."""
UNKNOWN = "unknown"
"""The label of a defect that is of no taught type."""


class GoodScores(BaseModel, frozen=True):
    """How good frames scored when they were held out of training: the yardstick for drift."""

    median: FiniteFloat
    spread: FiniteFloat
    """A robust standard deviation."""


class ModelInfo(BaseModel, frozen=True):
    """The JSON stored under INFO_KEY."""

    labels: list[str]
    """The labels that the model can report, in the order of its `labels` output."""
    good_class: str | None
    """None for a plain classifier, which reports every frame."""
    frame: FrameSpec
    frame_size: tuple[int, int]
    """Width and height of a typical training image."""
    threshold: FiniteFloat
    background: FiniteFloat = 0
    """The usual score of a good cell, before any scorer's own alarm."""
    good_scores: GoodScores | None
    window_side: PositiveInt | None = None
    """A window's usual side in the frame's pixels. None for a plain classifier, and if the frame is not cut up."""
    product: Literal["surface", "part"] = "surface"
    objects: ObjectSpec | None = None
    """For loose objects. The graph, and every other field, is then about one object's picture."""
    descriptor: str
    method: str
    training: dict[str, Any] = {}
    """The training summary, for people. The runtime does not use it."""

    @property
    def camera_frame(self) -> FrameSpec:
        """How the camera's frames are prepared."""
        return self.objects.belt.frame if self.objects else self.frame

    @property
    def camera_size(self) -> tuple[int, int]:
        """The width and height of the camera's frames in training."""
        return self.objects.belt.frame_size if self.objects else self.frame_size

    def to_metadata(self) -> dict[str, str]:
        """The entries for the ONNX file's `metadata_props`."""
        version = 3 if self.objects else 2 if self.product == "part" else 1
        return {VERSION_KEY: str(version), INFO_KEY: self.model_dump_json()}

    @classmethod
    def from_metadata(cls, metadata: dict[str, str], name: str) -> "ModelInfo":
        """Read the entries of the ONNX file called `name`."""
        version = metadata.get(VERSION_KEY, "")
        if not version.isdecimal():
            raise ModelError(f"{name}: is an ONNX file, but not a Beltsight model. Make one with `beltsight train`.")
        if int(version) > FORMAT_VERSION:
            raise ModelError(
                f"{name}: has model format {version}, and this release reads formats up to {FORMAT_VERSION}. "
                "Upgrade Beltsight on this machine."
            )
        try:
            return cls.model_validate_json(metadata.get(INFO_KEY, ""))
        except ValidationError as error:
            raise ModelError(f"{name}: its metadata is damaged. Copy the model again, or train it again.") from error
