"""The stages that `train` and `teach` share: fit a model, export it, check the file, and write it with its state."""

import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_runtime.atomic import atomic_path
from edge_runtime.errors import BeltsightError
from edge_runtime.model.inspector import Inspector
from edge_runtime.model.metadata import ModelInfo
from trainer.backbones.grid import WINDOW_CELLS
from trainer.data.audit import read_pixels
from trainer.data.example import Example
from trainer.export.model_file import export_model
from trainer.export.parity import check_export, milliseconds_per_frame
from trainer.export.state import TrainingState, state_path, write_state
from trainer.export.summary import TrainingSummary
from trainer.features.describer import Describer
from trainer.methods import ILDA
from trainer.methods.backend import require_device
from trainer.progress import ProgressBar
from trainer.scorers.discriminant import Discriminant
from trainer.scorers.training_set import Resumption, TrainingSet
from trainer.selection.classifier import fit_classifier
from trainer.selection.detector import fit_detector
from trainer.selection.metrics import Outcome, figures_of
from trainer.selection.model import Validated
from trainer.selection.threshold import describe_good_scores


@dataclass(frozen=True)
class Fitted:
    """A model that is not yet a file, with all that went into it."""

    describer: Describer
    frame_size: tuple[int, int]
    training: TrainingSet
    validated: Validated
    method: str
    false_alarm_rate: float

    @property
    def discriminants(self) -> list[Discriminant]:
        """The model's scorers that learnt from defects or classes."""
        return [scorer for scorer in self.validated.model.scorers if isinstance(scorer, Discriminant)]


@dataclass(frozen=True)
class Saved:
    """A model on disk. `outcomes` are cross-validated, and the time is for one thread."""

    inspector: Inspector
    summary: TrainingSummary
    examples: Sequence[Example]
    outcomes: list[Outcome]
    frame_size: tuple[int, int]
    milliseconds_per_frame: float
    notes: list[str]

    def lines(self) -> list[tuple[str, str]]:
        """Title and value of each fact."""
        width, height = self.frame_size
        speed = f"{self.milliseconds_per_frame:.1f} ms for {width} x {height}, on one core of this computer"
        return [*self.summary.lines(self.inspector.info), ("Time per frame", speed)]


def check_device(device: str) -> None:
    """Refuse a device that this computer lacks."""
    try:
        require_device(device)
    except RuntimeError as error:
        raise BeltsightError(str(error)) from error


def fit_model(training: TrainingSet, false_alarm_rate: float, progress: ProgressBar) -> Validated:
    """Fit a detector or, if there is no good class, a plain classifier."""
    if training.classes.good:
        return fit_detector(training, false_alarm_rate, progress)
    return fit_classifier(training, progress)


def save(fitted: Fitted, examples: Sequence[Example], notes: list[str], output: Path, progress: ProgressBar) -> Saved:
    """Export, compare the file with the fitted model on `examples`, and only then write `output` and its state.

    `notes` say what was noticed in the photos.
    """
    model, describer, summary = fitted.validated.model, fitted.describer, _summary(fitted)
    content = export_model(model, describer.descriptor, _info(fitted, summary))
    inspector = Inspector(content)
    on_cpu = describer if describer.device == "cpu" else Describer(describer.descriptor, describer.frame)
    check_export(inspector, model, on_cpu, [example.path for example in examples], progress)

    with atomic_path(output) as model_draft, atomic_path(state_path(output)) as state_draft:
        model_draft.write_bytes(content)
        write_state(_state(fitted, summary.state_id), state_draft)
    pixels = read_pixels(examples[0].path, describer.frame)
    size, milliseconds = (pixels.shape[1], pixels.shape[0]), milliseconds_per_frame(inspector, pixels)
    return Saved(
        inspector, summary, examples, fitted.validated.outcomes, size, milliseconds, [*notes, *summary.advice()]
    )


def _summary(fitted: Fitted) -> TrainingSummary:
    training, validated = fitted.training, fitted.validated
    return TrainingSummary(
        state_id=uuid.uuid4().hex,
        images=Counter(sorted(label for image in training.table.images for label in image.labels)),
        methods={scorer.source.name: scorer.method for scorer in fitted.discriminants},
        false_alarm_rate=fitted.false_alarm_rate,
        calibration_images=len(validated.good_scores),
        cross_validated=figures_of(validated.outcomes, training.classes.good),
        descriptor_device=fitted.describer.device,
        fitting_device=training.device,
    )


def _info(fitted: Fitted, summary: TrainingSummary) -> ModelInfo:
    classes, validated, descriptor = fitted.training.classes, fitted.validated, fitted.describer.descriptor
    return ModelInfo(
        labels=classes.reported,
        good_class=classes.good,
        frame=fitted.describer.frame,
        frame_size=fitted.frame_size,
        threshold=float(np.float32(validated.threshold)),
        background=validated.background,
        good_scores=describe_good_scores(validated.good_scores) if classes.good else None,
        window_side=descriptor.cell * WINDOW_CELLS if classes.good and descriptor.cell else None,
        descriptor=descriptor.name,
        method=fitted.method,
        training=summary.model_dump(mode="json"),
    )


def _state(fitted: Fitted, state_id: str) -> TrainingState:
    table, classes = fitted.training.table, fitted.training.classes
    learnt = {
        scorer.source: (scorer.normaliser, scorer.estimator)
        for scorer in fitted.discriminants
        if isinstance(scorer.estimator, ILDA)
    }
    resumption = Resumption(len(table.images), learnt)
    return TrainingState(state_id, fitted.describer.descriptor, classes, table, resumption, fitted.validated.outcomes)
