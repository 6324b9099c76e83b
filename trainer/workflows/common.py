"""The stages that `train` and `teach` share: export a model, check the file, and write it with its state."""

import uuid
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_runtime.errors import BeltsightError
from edge_runtime.model.inspector import Inspector
from edge_runtime.model.metadata import GoodScores, ModelInfo
from edge_runtime.objects.spec import ObjectSpec
from trainer.backbones.grid import WINDOW_CELLS
from trainer.data.audit import read_pixels
from trainer.data.example import Classes, Example
from trainer.export.model_file import export_model
from trainer.export.parity import check_export
from trainer.export.speed import Speed, measure_speed
from trainer.export.state import TrainingState, write_model_and_state
from trainer.export.summary import ThresholdOrigin, TrainingSummary
from trainer.export.verdict import Verdict, verdict_on
from trainer.features.describer import Describer
from trainer.features.table import Image
from trainer.methods import ILDA
from trainer.methods.backend import require_device
from trainer.progress import ProgressBar
from trainer.scorers.discriminant import Discriminant
from trainer.scorers.training_set import Resumption, TrainingSet
from trainer.selection.good_sample import GoodSample
from trainer.selection.metrics import Outcome, figures_of
from trainer.selection.model import Validated
from trainer.selection.test_piece import TestPiece
from trainer.selection.threshold import describe_good_scores

MIN_EXAMPLES = 3
"""With fewer pieces of a class, holding one out leaves too little to learn from."""
MOSTLY_RIGHT = 2 / 3


@dataclass(frozen=True)
class ThresholdBasis:
    """Where a threshold came from. `frames` is how many good frames stand behind it, if they are not the photos."""

    origin: ThresholdOrigin = "training"
    frames: int | None = None
    good_scores: GoodScores | None = None
    sample: GoodSample | None = None


@dataclass(frozen=True)
class Fitted:
    """A model that is not yet a file, with all that went into it."""

    describer: Describer
    frame_size: tuple[int, int]
    training: TrainingSet
    validated: Validated
    method: str
    false_alarm_rate: float
    basis: ThresholdBasis
    test_piece: TestPiece | None
    objects: ObjectSpec | None = None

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
    speed: Speed
    notes: list[str]
    strays: Sequence[Example]
    """The photos that were given as good, and set aside."""

    @property
    def verdict(self) -> Verdict:
        """Whether the model is ready, and the next step."""
        return verdict_on(self.inspector.info, self.outcomes)

    def lines(self) -> list[tuple[str, str]]:
        """Title and value of each fact."""
        strays = [("Set aside", stray.name) for stray in self.strays]
        info = self.inspector.info
        objects = [("Objects", str(info.objects))] if info.objects else []
        return [*objects, *self.summary.lines(info), *self.speed.lines("object" if objects else "frame"), *strays]


def check_device(device: str) -> None:
    """Refuse a device that this computer lacks."""
    try:
        require_device(device)
    except RuntimeError as error:
        raise BeltsightError(str(error)) from error


def vouched_for(really_good: Iterable[Path], photos: Iterable[Path]) -> set[Path]:
    """Those of the good `photos` that are, or lie in, one of the paths `really_good`. Each must name some."""
    resolved, vouched = {photo: photo.resolve() for photo in photos}, set()
    for path in really_good:
        place = path.resolve()
        if not (named := {photo for photo, real in resolved.items() if real.is_relative_to(place)}):
            raise BeltsightError(f"{path}: is not among the good photos. Give --really-good the path that was printed.")
        vouched |= named
    return vouched


def stray_notes(count: int) -> list[str]:
    """What to do about photos that were set aside, if any were."""
    note = (
        f"Good photos that were set aside: {count}. They stand far out from the rest, and would hide defects like "
        "them. If one shows a defect, move it to that class. If it really is good, run this again with "
        "--really-good and its path."
    )
    return [note] if count else []


def short_of_examples(images: Sequence[Image], outcomes: Sequence[Outcome], classes: Classes) -> dict[str, str]:
    """The taught classes that need more examples, each with a note. `outcomes` must be held out."""
    notes = {}
    for name in classes.taught:
        pieces = len({image.group for image in images if name in image.labels})
        right = [outcome.is_wholly_right(classes) for outcome in outcomes if name in outcome.labels]
        if 0 < pieces < MIN_EXAMPLES:
            notes[name] = f"{name!r} needs more examples: it has {pieces}, and {MIN_EXAMPLES} pieces are the least."
        elif sum(right) < MOSTLY_RIGHT * len(right):
            notes[name] = (
                f"{name!r} needs more examples: {sum(right)} of its {len(right)} photos were found and named "
                "correctly when they were held out."
            )
    return notes


def save(
    fitted: Fitted,
    examples: Sequence[Example],
    strays: Sequence[Example],
    notes: list[str],
    output: Path,
    progress: ProgressBar,
) -> Saved:
    """Export, compare the file with the fitted model on `examples`, and only then write `output` and its state.

    `notes` say what was noticed in the photos.
    """
    model, describer, summary = fitted.validated.model, fitted.describer, _summary(fitted)
    content = export_model(model, describer.descriptor, _info(fitted, summary))
    inspector = Inspector(content, finds_objects=False)
    if describer.device != "cpu":
        describer = Describer(describer.descriptor, describer.frame, describer.usual_size)
    check_export(inspector, model, describer, examples, progress)
    write_model_and_state(output, content, _state(fitted, summary.state_id))

    speed = measure_speed(inspector, content, model, read_pixels(examples[0].path, describer.frame))
    notes = [*stray_notes(len(strays)), *notes, *summary.advice()]
    return Saved(inspector, summary, examples, fitted.validated.outcomes, speed, notes, strays)


def _summary(fitted: Fitted) -> TrainingSummary:
    training, validated, basis = fitted.training, fitted.validated, fitted.basis
    # Rough lumps have spots of their own, and what is asked of their model shows in its taught classes.
    is_sorted_by_texture = fitted.objects and not fitted.objects.shaped and training.classes.taught
    return TrainingSummary(
        state_id=uuid.uuid4().hex,
        images=Counter(sorted(label for image in training.table.images for label in image.labels)),
        methods={scorer.source.name: scorer.method for scorer in fitted.discriminants},
        false_alarm_rate=fitted.false_alarm_rate,
        calibration_images=len(validated.good_scores) if basis.frames is None else basis.frames,
        cross_validated=figures_of(validated.outcomes, training.classes.good, training.classes.taught),
        descriptor_device=fitted.describer.device,
        fitting_device=training.device,
        threshold_origin=basis.origin,
        test_piece=None if is_sorted_by_texture else fitted.test_piece,
        alignment=fitted.describer.descriptor.alignment,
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
        good_scores=(fitted.basis.good_scores or describe_good_scores(validated.good_scores)) if classes.good else None,
        window_side=descriptor.cell * WINDOW_CELLS if classes.good and descriptor.cell else None,
        product="part" if descriptor.alignment else "surface",
        objects=fitted.objects and fitted.objects.for_graph(fitted.describer.frame),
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
    return TrainingState(
        state_id,
        fitted.describer.descriptor,
        classes,
        table,
        resumption,
        fitted.validated.outcomes,
        fitted.basis.sample,
    )
