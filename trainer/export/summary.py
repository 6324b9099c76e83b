"""What a training run found, as the model's metadata keeps it and as an engineer reads it."""

from collections import Counter
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from edge_runtime.errors import ModelError
from edge_runtime.model.metadata import ModelInfo
from trainer.features.alignment import Alignment
from trainer.selection.metrics import Figures, images_needed
from trainer.selection.test_piece import TestPiece

ThresholdOrigin = Literal["training", "stand-ins", "calibration", "hand"]


class TrainingSummary(BaseModel, frozen=True):
    """Stored as `ModelInfo.training`."""

    state_id: str
    images: Counter[str]
    """How many had each label."""
    methods: dict[str, str]
    """The method of each source's discriminant."""
    false_alarm_rate: float
    """The rate that the threshold was set for."""
    calibration_images: int
    """The good images behind the threshold; 0 if a user set it."""
    cross_validated: Figures
    descriptor_device: str
    fitting_device: str
    threshold_origin: ThresholdOrigin | None = None
    """None in a file from before this was recorded."""
    test_piece: TestPiece | None = None
    alignment: Alignment | None = None
    """None for a surface."""

    @classmethod
    def of(cls, info: ModelInfo, model: Path | str) -> "TrainingSummary":
        """The summary in the metadata of `model`."""
        try:
            return cls.model_validate(info.training)
        except ValidationError as error:
            raise ModelError(f"{model}: has no training summary. Give a model from `beltsight train`.") from error

    def lines(self, info: ModelInfo) -> list[tuple[str, str]]:
        """Title and value of each fact."""
        scorers = ", ".join(f"{method} on {source}" for source, method in self.methods.items()) or "novelty alone"
        lines = [
            ("Photos", ", ".join(f"{count} {label}" for label, count in self.images.items())),
            *(
                [("Product", str(self.alignment or "a surface"))]
                if self.alignment or (info.good_class and not info.objects)
                else []
            ),
            ("Model", f"{info.descriptor} descriptor; {scorers}"),
            ("Computed on", f"{self.descriptor_device} (descriptor), {self.fitting_device} (fitting)"),
            *((f"{title}, cross-validated", value) for title, value in self.cross_validated.lines()),
        ]
        return [*lines, *self.threshold_lines(info)] if info.good_class else lines

    def threshold_lines(self, info: ModelInfo) -> list[tuple[str, str]]:
        """What the test piece shows at the threshold; then the threshold, and where it came from."""
        origin = f"for {100 * self.false_alarm_rate:g}% false alarms" if self.calibration_images else "set by hand"
        if self.threshold_origin == "calibration":
            origin += f", calibrated on {self.calibration_images} frames"
        elif self.threshold_origin == "stand-ins":
            origin = "widened for good photos that are nearly alike"
        marks = self.test_piece.lines(info.threshold) if self.test_piece else []
        return [*marks, ("Threshold", f"{info.threshold:.2f}, {origin}")]

    def advice(self) -> list[str]:
        """What the figures cannot promise."""
        if self.threshold_origin == "stand-ins":
            return [
                "The good photos are nearly alike, so they do not show how good pieces differ. The threshold was set "
                "wide, from simulated pieces, and faint defects will pass. Train again with photos of 20 or more "
                "different pieces, or record good product and run `beltsight calibrate`."
            ]
        needed = images_needed(self.false_alarm_rate)
        if not 0 < self.calibration_images < needed:
            return []
        shown = 1 - 0.05 ** (1 / self.calibration_images)
        return [
            f"To confirm a false-alarm rate of {100 * self.false_alarm_rate:g}%, you need {needed} good photos. With "
            f"{self.calibration_images}, the threshold is an estimate: even if all pass, the rate may lie between 0% "
            f"and {shown:.1%}. Record good product, and run `beltsight calibrate`."
        ]
