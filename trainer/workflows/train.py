"""`beltsight train`: labels -> pictures -> audit -> product -> features -> scorers -> test piece -> export."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.prepare import Box
from trainer.data.audit import Audit, audit, read_pixels
from trainer.data.example import GOOD_NAMES, Classes, Example, check_labels, find_classes
from trainer.data.likeness import nearly_alike
from trainer.data.pictures import pictures_folder
from trainer.data.reading import read_labelled
from trainer.data.videos import is_video
from trainer.export.model_file import check_destination
from trainer.features.describer import Describer
from trainer.features.descriptor import build_descriptor
from trainer.features.part import find_part
from trainer.features.part_descriptor import build_part_descriptor
from trainer.features.table import at_most
from trainer.objects.cutting import save_belt_picture
from trainer.objects.empty_belt import EmptyFrames
from trainer.objects.survey import survey
from trainer.progress import ProgressBar, silent
from trainer.scorers.estimators import plan_for
from trainer.scorers.training_set import TrainingSet
from trainer.selection.cells import build_table
from trainer.selection.classifier import fit_classifier
from trainer.selection.detector import Detector
from trainer.selection.detector_fit import fit_detector
from trainer.selection.stand_ins import STAND_INS, sample_of_stand_ins
from trainer.selection.strays import fit_without_strays
from trainer.selection.test_piece import run_test_piece
from trainer.selection.threshold import describe_good_scores
from trainer.workflows.common import Fitted, Saved, ThresholdBasis, check_device, save, short_of_examples, vouched_for
from trainer.workflows.pictures import Pictures, pictures_of

MIN_GROUPS = 3
MAX_GOOD_PARTS = 400
"""A part's table keeps every cell, so this bounds memory and the training state."""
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
    really_good: Sequence[Path] = ()
    product: str = "auto"
    belt: Path | None = None


def train(data: Path, output: Path, settings: Settings | None = None, progress: ProgressBar = silent) -> Saved:
    """Learn from `data`, and write the model to `output` with its training state beside it."""
    settings = settings or Settings()
    check_destination(output)
    check_device(settings.device)
    labelled = read_labelled(data)
    pictures = _pictures(labelled.examples, data, output, settings, progress)
    examples = pictures.examples
    if pictures.objects:
        is_aligned = pictures.objects.shaped and not settings.no_good_class
        settings = replace(settings, roi=None, product="part" if is_aligned else "surface")
    classes = find_classes(examples, data, settings.good, settings.no_good_class)
    check_labels(examples, classes)
    good = [example for example in examples if classes.good in example.labels]
    vouched = vouched_for(pictures.named_by(settings.really_good), (example.path for example in good))
    audited = audit(examples, progress, any_size=bool(pictures.objects))
    examples = audited.examples
    _check_enough([example for example in examples if example.path not in vouched], classes, data)

    describer = _part_describer(audited, classes, settings) or _surface_describer(audited, settings)
    notes = [*labelled.notes, *pictures.notes, *audited.notes]
    if describer.descriptor.alignment:
        examples, notes_on_part = _examples_of_part(audited, classes, vouched)
        notes += notes_on_part
    table = build_table(examples, classes, describer, audited.size, progress)
    images = [i.model_copy(update={"taught": e.path in vouched}) for i, e in zip(table.images, examples, strict=True)]
    training = TrainingSet(replace(table, images=images), classes, plan_for(table, settings.method), settings.device)
    if classes.good:
        fitted = _fit_detector(training, audited, describer, settings, progress)
    else:
        validated, rate = fit_classifier(training, progress), settings.false_alarm_rate
        fitted = Fitted(describer, audited.size, training, validated, settings.method, rate, ThresholdBasis(), None)

    learnt = {image.name for image in fitted.training.table.images}
    strays = [example for example in examples if example.name not in learnt]
    thin = short_of_examples(fitted.training.table.images, fitted.validated.outcomes, classes)
    return save(replace(fitted, objects=pictures.objects), examples, strays, [*notes, *thin.values()], output, progress)


def _pictures(examples: list[Example], data: Path, output: Path, settings: Settings, progress: ProgressBar) -> Pictures:
    """With --belt, learn the belt and the objects, and cut each one out."""
    folder = pictures_folder(output, "trained")
    if settings.good and is_video(data):
        examples = [replace(example, labels=(settings.good,)) for example in examples]
    if not settings.belt:
        return pictures_of(examples, None, None, folder, progress)
    good = None if settings.no_good_class else _good_name(examples, data, settings.good)
    spec = survey(EmptyFrames.read(settings.belt, settings.roi), examples, good, settings.product, data)
    save_belt_picture(spec, folder.parent / "belt.png")
    pictures = pictures_of(examples, spec, good, folder, progress).with_enough_groups(good)
    note = f"The objects that were learnt from, and the part of the picture that is belt, are shown in {folder.parent}."
    return replace(pictures, notes=[*pictures.notes, note])


def _good_name(examples: Sequence[Example], data: Path, given: str | None) -> str | None:
    """On mixed photos, the good objects may be those that have no box, and so no label."""
    try:
        return find_classes(examples, data, given, plain=False).good
    except BeltsightError:
        if any(example.boxes for example in examples):
            return given or GOOD_NAMES[0]
        raise


def _fit_detector(
    training: TrainingSet, audited: Audit, describer: Describer, settings: Settings, progress: ProgressBar
) -> Fitted:
    """Fit without the strays, widen the threshold if the good photos are nearly alike, and run the test piece."""
    rate, paths = settings.false_alarm_rate, {example.name: example.path for example in audited.examples}
    training, validated = fit_without_strays(training, rate, progress)
    good = [i for i in training.table.images if training.classes.good in i.labels and not i.taught]
    good = [good[index] for index in np.random.default_rng(0).permutation(len(good))]

    basis, detector = ThresholdBasis(), validated.model
    if nearly_alike([audited.thumbnails[paths[image.name]] for image in good], [image.group for image in good]):
        assert isinstance(detector, Detector)
        windows = [describer.middle_window(read_pixels(paths[i.name], describer.frame)) for i in good[:STAND_INS]]
        if sample := sample_of_stand_ins(windows, describer, detector, validated.threshold, rate):
            basis = ThresholdBasis("stand-ins", None, describe_good_scores(sample.scores), sample)
            validated = fit_detector(training, rate, progress, lambda *_: sample.threshold)

    photos = ((read_pixels(paths[i.name], describer.frame), validated.unseen_by[i.digest]) for i in good)
    test_piece = run_test_piece(photos, describer, validated.threshold, progress)
    return Fitted(describer, audited.size, training, validated, settings.method, rate, basis, test_piece)


def _part_describer(audited: Audit, classes: Classes, settings: Settings) -> Describer | None:
    """The chosen descriptor, on the aligned part. None if the good photos show a surface."""
    forced, alignable = settings.product == "part", classes.good and settings.descriptor != "pixels"
    if forced and not alignable:
        raise BeltsightError("--product part needs a good class, and a descriptor other than `pixels`.")
    if settings.product == "surface" or not alignable:
        return None
    frame = audited.frame.model_copy(update={"roi": settings.roi})
    good = [example.path for example in audited.examples if classes.good in example.labels]
    if not (part := find_part(good, frame, audited.size, forced)):
        return None
    descriptor = build_part_descriptor(settings.descriptor, part, frame.channels, settings.scale, settings.weights)
    return Describer(descriptor, frame.model_copy(update={"min_side": part.min_side}), audited.size, settings.device)


def _examples_of_part(audited: Audit, classes: Classes, vouched: set[Path]) -> tuple[list[Example], list[str]]:
    """The examples that a part is learnt from, and notes on them."""
    good = [each for each in audited.examples if classes.good in each.labels and each.path not in vouched]
    spare = set(good) - {good[index] for index in at_most(np.arange(len(good)), MAX_GOOD_PARTS)}
    notes = []
    if spare:
        notes.append(
            f"A part is learnt from {MAX_GOOD_PARTS} good photos at most, so {len(spare)} were left out at random. "
            "More serve best in `beltsight calibrate`."
        )
    if nearly_alike([audited.thumbnails[each.path] for each in good], [each.group for each in good]):
        notes.append(
            "The good photos are nearly alike. If they show only one or two pieces, other pieces will raise alarms: "
            "train again with photos of 20 or more different pieces."
        )
    return [example for example in audited.examples if example not in spare], notes


def _surface_describer(audited: Audit, settings: Settings) -> Describer:
    """The chosen descriptor, for frames like the training photos."""
    scale = settings.scale or (2 if max(settings.roi[2:] if settings.roi else audited.size) < SMALL_IMAGE else 1)
    descriptor = build_descriptor(
        settings.descriptor,
        audited.frame.channels,
        scale,
        settings.weights,
        settings.no_good_class,
        lump=bool(settings.belt),
    )
    min_side = MIN_CELLS * descriptor.cell if descriptor.cell else 1
    if settings.roi and min(settings.roi[2:]) < min_side:
        raise BeltsightError(f"The region of interest {list(settings.roi)} must be at least {min_side} pixels a side.")
    frame = audited.frame.model_copy(update={"roi": settings.roi, "min_side": min_side})
    return Describer(descriptor, frame, None if settings.no_good_class else audited.size, settings.device)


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
