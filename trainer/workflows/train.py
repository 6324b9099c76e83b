"""`beltsight train`: labels -> audit -> features -> scorers -> selection -> export."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.prepare import Box
from trainer.data.audit import Audit, audit
from trainer.data.example import Classes, Example, check_labels, find_classes
from trainer.data.reading import read_labelled
from trainer.export.model_file import check_destination
from trainer.features.describer import Describer
from trainer.features.descriptor import build_descriptor
from trainer.progress import ProgressBar, silent
from trainer.scorers.estimators import plan_for
from trainer.scorers.training_set import TrainingSet
from trainer.selection.cells import build_table
from trainer.workflows.common import Fitted, Saved, check_device, fit_model, save

MIN_GROUPS = 3
SMALL_IMAGE = 128
"""Images with no side this long are enlarged twofold, or they would have too few cells."""
MIN_CELLS = 4
"""A window must be wider than the reach of the descriptors' mirrored padding."""


@dataclass(frozen=True)
class Settings:
    """The options of `beltsight train`."""

    method: str = "auto"
    descriptor: str = "balanced"
    good: str | None = None
    no_good_class: bool = False
    false_alarm_rate: float = 0.01
    device: str = "cpu"
    roi: Box | None = None
    scale: float | None = None
    weights: Sequence[Path] = ()


def train(data: Path, output: Path, settings: Settings | None = None, progress: ProgressBar = silent) -> Saved:
    """Learn from `data`, and write the model to `output` with its training state beside it."""
    settings = settings or Settings()
    check_destination(output)
    check_device(settings.device)
    labelled = read_labelled(data)
    examples = labelled.examples
    classes = find_classes(examples, data, settings.good, settings.no_good_class)
    check_labels(examples, classes)
    audited = audit(examples, progress)
    examples = audited.examples
    _check_enough(examples, classes, data)

    describer = _describer(audited, settings)
    table = build_table(examples, classes, describer, audited.size, progress)
    training = TrainingSet(table, classes, plan_for(table, settings.method), settings.device)
    validated = fit_model(training, settings.false_alarm_rate, progress)
    fitted = Fitted(describer, audited.size, training, validated, settings.method, settings.false_alarm_rate)
    return save(fitted, examples, [*labelled.notes, *audited.notes], output, progress)


def _describer(audited: Audit, settings: Settings) -> Describer:
    """The chosen descriptor, for frames like the training photos."""
    scale = settings.scale or (2 if max(settings.roi[2:] if settings.roi else audited.size) < SMALL_IMAGE else 1)
    descriptor = build_descriptor(
        settings.descriptor, audited.frame.channels, scale, settings.weights, settings.no_good_class
    )
    min_side = MIN_CELLS * descriptor.cell if descriptor.cell else 1
    if settings.roi and min(settings.roi[2:]) < min_side:
        raise BeltsightError(f"The region of interest {list(settings.roi)} must be at least {min_side} pixels a side.")
    frame = audited.frame.model_copy(update={"roi": settings.roi, "min_side": min_side})
    return Describer(descriptor, frame, settings.device)


def _check_enough(examples: Sequence[Example], classes: Classes, data: Path) -> None:
    """Cross-validation needs images to hold out."""
    counted = [example for example in examples if classes.good is None or classes.good in example.labels]
    groups = len({example.group for example in counted})
    if groups < MIN_GROUPS:
        kind = f"{classes.good!r} photos" if classes.good else "photos"
        shared = (
            f" ({len(counted)} in all, but copies and photos of one group count once)" if len(counted) > groups else ""
        )
        raise BeltsightError(
            f"{data}: has too few {kind}: {groups}{shared}. Training needs at least {MIN_GROUPS}, and 20 or more are "
            "better. Add photos of other pieces of the product."
        )
