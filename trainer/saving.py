"""A calibrated model to its two files: the ONNX model, checked before it gets its name, and the training state."""

import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_runtime.atomic import atomic_path
from edge_runtime.model.inspector import Inspector
from edge_runtime.model.metadata import ModelInfo
from trainer.calibration.calibrating import Calibrated
from trainer.calibration.threshold import describe_good_scores
from trainer.descriptors.describer import Describer
from trainer.descriptors.windows import WINDOW_CELLS
from trainer.destination import state_path
from trainer.export.model_file import export_model
from trainer.export.parity import check_export, milliseconds_per_frame
from trainer.features.survey import read_pixels
from trainer.features.table import Table
from trainer.labels.example import Classes, Example
from trainer.methods import ILDA
from trainer.model import Detector
from trainer.outcome import Outcome, figures_of
from trainer.progress import Progress
from trainer.state import State, write_state
from trainer.summary import Summary
from trainer.views.discriminant import Discriminant
from trainer.views.fitting import Resumption


@dataclass(frozen=True)
class Fitted:
    """A model that is not yet a file, with all that went into it."""

    describer: Describer
    size: tuple[int, int]
    classes: Classes
    table: Table
    calibrated: Calibrated
    method: str
    false_alarm_rate: float
    device: str
    notes: list[str]
    """What was noticed in the photos."""


@dataclass(frozen=True)
class Saved:
    """A model on disk. `outcomes` are cross-validated, and the time is for one thread."""

    inspector: Inspector
    summary: Summary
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


def save(fitted: Fitted, examples: Sequence[Example], output: Path, progress: Progress) -> Saved:
    """Export, compare the file with the fitted model on `examples`, and only then write `output` and its state."""
    model, outcomes, describer = fitted.calibrated.model, fitted.calibrated.outcomes, fitted.describer
    views = [view for view in model.views if isinstance(view, Discriminant)]
    summary = Summary(
        state_id=uuid.uuid4().hex,
        images=Counter(sorted(label for image in fitted.table.images for label in image.labels)),
        methods=dict(view.key for view in views),
        false_alarm_rate=fitted.false_alarm_rate,
        calibration_images=len(fitted.calibrated.good_scores),
        cross_validated=figures_of(outcomes, fitted.classes.good),
        descriptor_device=describer.device,
        fitting_device=fitted.device,
    )
    info = ModelInfo(
        labels=fitted.classes.reported,
        good_class=fitted.classes.good,
        frame=describer.frame,
        frame_size=fitted.size,
        threshold=float(np.float32(model.threshold)) if isinstance(model, Detector) else 0.0,
        background=fitted.calibrated.background,
        good_scores=describe_good_scores(fitted.calibrated.good_scores) if fitted.classes.good else None,
        window_side=cell * WINDOW_CELLS if fitted.classes.good and (cell := describer.descriptor.cell) else None,
        descriptor=describer.descriptor.name,
        method=fitted.method,
        training=summary.model_dump(mode="json"),
    )
    content = export_model(model, describer.descriptor, info)
    inspector = Inspector(content)
    on_cpu = describer if describer.device == "cpu" else Describer(describer.descriptor, describer.frame)
    check_export(inspector, model, on_cpu, [example.path for example in examples], progress)

    learnt = {view.source: (view.sphere, view.estimator) for view in views if isinstance(view.estimator, ILDA)}
    resumption = Resumption(len(fitted.table.images), learnt)
    state = State(summary.state_id, describer.descriptor, fitted.classes, fitted.table, resumption, outcomes)
    with atomic_path(output) as model_draft, atomic_path(state_path(output)) as state_draft:
        model_draft.write_bytes(content)
        write_state(state, state_draft)
    pixels = read_pixels(examples[0].path, describer.frame)
    size = pixels.shape[1], pixels.shape[0]
    return Saved(
        inspector,
        summary,
        examples,
        outcomes,
        size,
        milliseconds_per_frame(inspector, pixels),
        [*fitted.notes, *summary.advice()],
    )
