"""`beltsight teach`: new images into a deployed model, with its training state in place of the original photos."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.prepare import Pixels
from edge_runtime.model.inspector import Inspector
from edge_runtime.model.metadata import UNKNOWN, ModelInfo
from trainer.data.audit import read_pixels
from trainer.data.duplicates import without_duplicates
from trainer.data.example import Classes, Example, check_labels, in_model_terms
from trainer.data.known import pixel_digest
from trainer.data.pictures import pictures_folder
from trainer.export.model_file import check_destination
from trainer.export.state import TrainingState, read_state
from trainer.export.summary import TrainingSummary
from trainer.features.describer import Describer
from trainer.features.sources import SOURCES
from trainer.features.table import Image, Table
from trainer.progress import ProgressBar, silent
from trainer.scorers.estimators import plan_for
from trainer.scorers.training_set import Resumption, TrainingSet
from trainer.selection.cells import build_table
from trainer.selection.classifier import fit_classifier
from trainer.selection.detector_fit import ThresholdRule, fit_detector
from trainer.selection.metrics import Outcome, figures_of
from trainer.selection.model import Model, Validated
from trainer.selection.test_piece import run_test_piece
from trainer.selection.threshold import find_threshold, outliers
from trainer.workflows.common import (
    MOSTLY_RIGHT,
    Fitted,
    Saved,
    ThresholdBasis,
    check_device,
    save,
    short_of_examples,
    vouched_for,
)
from trainer.workflows.evaluate import inspect_examples
from trainer.workflows.pictures import pictures_of

FEW_TYPED = 0.2
"""If a greater share of the good examples is taken for known defects, those are the false alarms being taught."""


@dataclass(frozen=True)
class Taught:
    """Pairs of outcomes, before and after. Each is by a model that had not seen that photo."""

    saved: Saved
    new: list[tuple[Outcome, Outcome]]
    earlier: list[tuple[Outcome, Outcome]]
    threshold_before: float
    needs_examples: dict[str, str]
    """The classes that need more examples, each with a note."""
    origins: dict[Path, Path]
    """For loose objects, the photo that each new picture was cut from."""

    @property
    def classes(self) -> Classes:
        """Those of the new model."""
        return Classes.of(self.saved.inspector.info)

    def lines(self) -> list[tuple[str, str]]:
        """Title and value of what changed."""
        good, lines = self.classes.good, []
        for title, pairs in (("New photos, held out", self.new), ("Earlier photos", self.earlier)):
            old, now = (figures_of([pair[side] for pair in pairs], good).rates() for side in (0, 1))
            lines += [
                (f"{title}: {name.lower()}", f"{old[name].count} of {rate.total} before, {rate.count} now")
                for name, rate in now.items()
                if rate.total
            ]
        if good and (named := figures_of([after for _, after in self.new], good, self.classes.taught).correct):
            lines.append(("New photos, held out: named correctly", f"{named.count} of {named.total} caught"))
        for before, after in self.earlier:
            if before.is_right(good) and not after.is_right(good):
                lines.append(("Earlier photo that is now wrong", after.image))
        for _, after in self.new:
            if not after.is_wholly_right(self.classes):
                lines.append(
                    ("New photo that is wrong when held out", f"{after.image}: {', '.join(after.found) or good}")
                )
        return [*lines, ("Threshold before", f"{self.threshold_before:.2f}")] if good else lines


def teach(
    model: Path,
    examples: Sequence[Example],
    output: Path,
    device: str = "cpu",
    progress: ProgressBar = silent,
    really_good: Sequence[Path] = (),
) -> Taught:
    """Add `examples` to `model`, and write the result to `output`. An image that it knew takes its new labels.

    Good examples that are, or lie in, one of the paths `really_good` are never set aside as strays.
    """
    check_destination(output)
    check_device(device)
    old = Inspector(model, finds_objects=False)
    info, summary = old.info, TrainingSummary.of(old.info, model)
    state = read_state(model, summary.state_id)
    examples = in_model_terms(examples, state.classes.good, state.classes.taught)
    pictures = pictures_of(examples, info.objects, info.good_class, pictures_folder(output, "taught"), progress)
    examples, really_good = pictures.examples, pictures.named_by(really_good)
    fresh = {label for example in examples for label in example.labels} - {state.classes.good, *state.classes.taught}
    classes = Classes(state.classes.good, (*state.classes.taught, *sorted(fresh)))
    check_labels(examples, classes)
    vouched = vouched_for(really_good, (example.path for example in examples if classes.good in example.labels))
    distinct = without_duplicates(examples)
    before = dict(zip(distinct.examples, inspect_examples(old, distinct.examples, pictures.foreign), strict=True))
    strays = [example for example in _strays(before, state.classes) if example.path not in vouched]
    examples = [example for example in distinct.examples if example not in strays]

    describer = Describer(state.descriptor, info.frame, info.frame_size if classes.good else None, device)
    table = build_table(examples, classes, describer, info.frame_size, progress, state.table)
    table, resumption = _without_superseded(table, state)
    if classes.good and len({i.group for i in table.images if classes.good in i.labels and not i.taught}) < 2:
        raise BeltsightError(f"{model}: these labels would leave it too few good photos. Check them, or train again.")
    plan = [(SOURCES[name], method) for name, method in summary.methods.items()] or plan_for(table, info.method)
    training, rate = TrainingSet(table, classes, plan, device, resumption), summary.false_alarm_rate
    basis, test_piece = ThresholdBasis(), None
    if classes.good:
        basis, rule = _kept_threshold(info, summary, state)
        validated = fit_detector(training, rate, progress, rule)
        test_piece = run_test_piece(
            _good_photos(training, validated, describer), describer, validated.threshold, progress
        )
        if not test_piece and summary.test_piece:
            test_piece = summary.test_piece.model_copy(update={"inherited": True})
    else:
        validated = fit_classifier(training, progress)
    fitted = Fitted(
        describer, info.frame_size, training, validated, info.method, rate, basis, test_piece, pictures.objects
    )

    images = dict(zip(examples, table.images[-len(examples) :], strict=True))
    new = [(before[each], _held_out(each, images[each], fitted) or before[each]) for each in examples]
    needs = short_of_examples(table.images, validated.outcomes, classes) | _short_of_false_alarms(new, classes)
    saved = save(fitted, examples, strays, [*pictures.notes, *distinct.notes, *needs.values()], output, progress)

    unchanged = {image.name for image in table.images[: -len(examples)]} - {example.name for example in examples}
    now = {outcome.image: outcome for outcome in saved.outcomes if outcome.image in unchanged}
    earlier = [(_at(outcome, info), now[outcome.image]) for outcome in state.outcomes if outcome.image in now]
    return Taught(saved, new, earlier, info.threshold, needs, pictures.origins)


def _strays(before: Mapping[Example, Outcome], classes: Classes) -> list[Example]:
    """The good examples that raised an alarm, and are unlike the other good examples.

    False alarms are taught on purpose, so an alarm alone proves nothing. A stray scores far above the rest, or is
    one of the few that the model takes for a type of defect that it knows.
    """
    good = {example: outcome for example, outcome in before.items() if classes.good in example.labels}
    strays = outliers(np.array([outcome.score for outcome in good.values()]))
    typed = np.array([bool(set(outcome.found[:1]) & set(classes.taught)) for outcome in good.values()], bool)
    if typed.sum() <= FEW_TYPED * len(good):
        strays |= typed
    return [example for example in compress(good, strays) if good[example].found]


def _kept_threshold(
    info: ModelInfo, summary: TrainingSummary, state: TrainingState
) -> tuple[ThresholdBasis, ThresholdRule | None]:
    """How to keep a threshold that did not come from the training photos. One that did is set afresh."""
    origin, sample, rate = summary.threshold_origin, state.good_sample, summary.false_alarm_rate
    if origin is None:  # an older file does not say, but its held-out scores show what training would have set
        scores = np.array([outcome.score for outcome in state.outcomes if info.good_class in outcome.labels])
        untouched = (
            len(scores) == summary.calibration_images and abs(find_threshold(scores, rate) - info.threshold) < 1e-3
        )
        origin = "training" if untouched else "calibration" if summary.calibration_images else "hand"
    if origin == "training":
        return ThresholdBasis(), None
    basis = ThresholdBasis(origin, summary.calibration_images, info.good_scores, sample)
    return basis, lambda detector, _: sample.threshold_for(detector, rate) if sample else info.threshold


def _good_photos(training: TrainingSet, validated: Validated, describer: Describer) -> Iterator[tuple[Pixels, Model]]:
    """The good photos that still lie where they were learnt from, each with a detector that has not seen it."""
    for image in sorted(compress(training.table.images, training.labels[:, 0]), key=lambda i: (i.taught, i.digest)):
        with suppress(BeltsightError, OSError):
            pixels = read_pixels(Path(image.name), describer.frame)
            if pixel_digest(pixels) == image.digest:
                yield pixels, validated.unseen_by[image.digest]


def _held_out(example: Example, image: Image, fitted: Fitted) -> Outcome | None:
    """A new example's outcome while it was held out. None for a model's only defect, which cannot be held out."""
    validated, classes = fitted.validated, fitted.training.classes
    if classes.good in image.labels and image.taught:
        model = validated.unseen_by[image.digest]
        judged = model.judge(fitted.describer(read_pixels(example.path, fitted.describer.frame)))
        assert judged.cell_scores is not None
        name = classes.reported[judged.class_scores[judged.cell_scores.argmax()].argmax()]
        found = (name,) if judged.score > validated.threshold else ()
        return Outcome(image=image.name, labels=image.labels, found=found, score=judged.score)
    return next((outcome for outcome in reversed(validated.outcomes) if outcome.image == image.name), None)


def _short_of_false_alarms(new: Sequence[tuple[Outcome, Outcome]], classes: Classes) -> dict[str, str]:
    """A note for the good class, if its taught false alarms mostly come back once they are held out."""
    passed = [not after.found for before, after in new if classes.good in after.labels and before.found]
    if not classes.good or sum(passed) >= MOSTLY_RIGHT * len(passed):
        return {}
    return {
        classes.good: f"{classes.good!r} needs more examples of these false alarms: {sum(passed)} of {len(passed)} "
        "passed when they were held out."
    }


def _at(outcome: Outcome, info: ModelInfo) -> Outcome:
    """A stored outcome at the model's own threshold, which `calibrate` may have moved since."""
    if not info.good_class:
        return outcome
    return outcome.model_copy(update={"found": (outcome.found or (UNKNOWN,)) if outcome.score > info.threshold else ()})


def _without_superseded(table: Table, state: TrainingState) -> tuple[Table, Resumption]:
    """Where a new image is one that the state has, it takes that one's place and group.

    Under the same labels it is no correction, so it still counts towards the threshold if it did before.
    """
    earlier, new = state.table.images, table.images[len(state.table.images) :]
    known, again = {image.digest: image for image in earlier}, {image.digest for image in new}
    if not again & known.keys():
        return table, state.resumption

    def successor(image: Image) -> Image:
        old = known.get(image.digest, image)
        return image.model_copy(update={"group": old.group, "taught": old.taught or old.labels != image.labels})

    kept = np.array([image.digest not in again for image in earlier] + [True] * len(new))
    return replace(table, images=[*earlier, *map(successor, new)]).select(kept), Resumption()
