"""`beltsight teach`: new images into a deployed model, with its training state in place of the original photos."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edge_runtime.errors import BeltsightError
from edge_runtime.model.inspector import Inspector
from trainer.data.duplicates import without_duplicates
from trainer.data.example import Classes, Example, check_labels, in_model_terms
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
from trainer.selection.metrics import Outcome, figures_of
from trainer.workflows.common import Fitted, Saved, check_device, fit_model, save
from trainer.workflows.evaluate import inspect_examples


@dataclass(frozen=True)
class Taught:
    """Pairs of outcomes, before and after.

    The `new` images are judged by the two model files. The `earlier` ones are cross-validated both times.
    """

    saved: Saved
    new: list[tuple[Outcome, Outcome]]
    earlier: list[tuple[Outcome, Outcome]]
    threshold_before: float

    def lines(self) -> list[tuple[str, str]]:
        """Title and value of what changed."""
        good, lines = self.saved.inspector.info.good_class, []
        for title, pairs in (("New photos", self.new), ("Earlier photos", self.earlier)):
            before, after = (figures_of([pair[side] for pair in pairs], good).rates() for side in (0, 1))
            lines += [
                (f"{title}: {name.lower()}", f"{before[name].count} of {rate.total} before, {rate.count} now")
                for name, rate in after.items()
                if rate.total
            ]
        worse = [after.image for before, after in self.earlier if before.is_right(good) and not after.is_right(good)]
        wrong = [after.image for _, after in self.new if not after.is_right(good)]
        lines += [("Earlier photo that is now wrong", name) for name in worse[:5]]
        lines += [("New photo that is still wrong", name) for name in wrong[:5]]
        return [*lines, ("Threshold before", f"{self.threshold_before:.2f}")] if good else lines


def teach(
    model: Path, examples: Sequence[Example], output: Path, device: str = "cpu", progress: ProgressBar = silent
) -> Taught:
    """Add `examples` to `model`, and write the result to `output`. An image that it knew takes its new labels."""
    check_destination(output)
    check_device(device)
    old = Inspector(model)
    info, summary = old.info, TrainingSummary.of(old.info, model)
    state = read_state(model, summary.state_id)
    examples = in_model_terms(examples, state.classes.good, state.classes.taught)
    fresh = {label for example in examples for label in example.labels} - {state.classes.good, *state.classes.taught}
    classes = Classes(state.classes.good, (*state.classes.taught, *sorted(fresh)))
    check_labels(examples, classes)
    distinct = without_duplicates(examples)
    examples = distinct.examples
    before = inspect_examples(old, examples)

    describer = Describer(state.descriptor, info.frame, device)
    table = build_table(examples, classes, describer, info.frame_size, progress, state.table)
    table, resumption = _without_superseded(table, state)

    if classes.good and len({i.group for i in table.images if classes.good in i.labels and not i.taught}) < 2:
        raise BeltsightError(f"{model}: these labels would leave it too few good photos. Check them, or train again.")
    plan = [(SOURCES[name], method) for name, method in summary.methods.items()] or plan_for(table, info.method)
    training = TrainingSet(table, classes, plan, device, resumption)
    validated = fit_model(training, summary.false_alarm_rate, progress)
    fitted = Fitted(describer, info.frame_size, training, validated, info.method, summary.false_alarm_rate)
    saved = save(fitted, examples, distinct.notes, output, progress)

    unchanged = {image.name for image in table.images[: -len(examples)]} - {example.name for example in examples}
    now = {outcome.image: outcome for outcome in saved.outcomes if outcome.image in unchanged}
    earlier = [(outcome, now[outcome.image]) for outcome in state.outcomes if outcome.image in now]
    return Taught(
        saved, list(zip(before, inspect_examples(saved.inspector, examples), strict=True)), earlier, info.threshold
    )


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
