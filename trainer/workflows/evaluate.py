"""`beltsight evaluate`: a model file on labelled images, through the code that the line runs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from edge_runtime.errors import BeltsightError, FrameError
from edge_runtime.frames.files import stored_frames
from edge_runtime.model.batch import inspect_stored
from edge_runtime.model.inspector import Inspector
from edge_runtime.objects.judge import verdict_on_object
from trainer.data.duplicates import without_duplicates
from trainer.data.example import Example, in_model_terms
from trainer.data.known import without_known
from trainer.data.pictures import pictures_folder
from trainer.data.reading import read_labelled
from trainer.export.state import read_state, state_path
from trainer.export.summary import TrainingSummary
from trainer.progress import ProgressBar, silent
from trainer.selection.metrics import Outcome, figures_of
from trainer.workflows.pictures import pictures_of


@dataclass(frozen=True)
class Evaluation:
    """How a model did on a set of labelled images, and what the user should know about the set."""

    inspector: Inspector
    examples: list[Example]
    outcomes: list[Outcome]
    notes: list[str]

    def lines(self) -> list[tuple[str, str]]:
        """Title and value of each figure."""
        return figures_of(self.outcomes, self.inspector.info.good_class).lines()


def evaluate(model: Path, data: Path, progress: ProgressBar = silent, beside: Path | None = None) -> Evaluation:
    """Measure `model` on the labelled images in `data` that are new to it. Near-identical images count once.

    Pictures of objects and frames of videos are saved `beside` that file, or else beside the model.
    """
    inspector, labelled = Inspector(model, finds_objects=False), read_labelled(data, "evaluate")
    examples = in_model_terms(labelled.examples, inspector.info.good_class, inspector.info.labels)
    info, folder = inspector.info, pictures_folder(beside or model, "evaluated")
    pictures = pictures_of(examples, info.objects, info.good_class, folder, progress, each_once=True)
    examples, known = _unseen(model, inspector, pictures.examples, progress)
    if not examples:
        raise BeltsightError(
            f"{data}: has only photos that {model.name} was trained on, which cannot measure it. Give other photos. "
            "The training report has the cross-validated figures for these."
        )
    distinct = without_duplicates(examples, progress, one_each=True)
    outcomes = inspect_examples(inspector, distinct.examples, pictures.foreign, progress)
    notes = [*known, *labelled.notes, *pictures.notes, *distinct.notes, *_untaught(inspector, examples)]
    return Evaluation(inspector, examples, outcomes, notes)


def inspect_examples(
    inspector: Inspector, examples: Sequence[Example], foreign: Collection[Path], progress: ProgressBar = silent
) -> list[Outcome]:
    """Each example's outcome. An image that cannot be inspected stops it, since a rate without it would mislead.

    `foreign` are those of `Pictures`.
    """
    frames = (frame for example in examples for frame in stored_frames(example.path))
    results = progress(inspect_stored(inspector, frames), "Inspecting photos", len(examples))
    outcomes = []
    for result, example in zip(results, examples, strict=True):
        if isinstance(result, FrameError):
            raise result
        found = result.inspection
        if inspector.info.objects:
            found = verdict_on_object(found, inspector.info, is_foreign=example.path in foreign)
        outcomes.append(Outcome(image=example.name, labels=example.labels, found=found.labels, score=found.score))
    return outcomes


def _unseen(
    model: Path, inspector: Inspector, examples: list[Example], progress: ProgressBar
) -> tuple[list[Example], list[str]]:
    """The examples that the model was not trained on, and notes on the others. Only its state can tell."""
    try:
        state = read_state(model, TrainingSummary.of(inspector.info, model).state_id)
    except BeltsightError:
        return examples, [
            f"Photos that the model was trained on could not be left out, since its training state is not at "
            f"{state_path(model)}. If there are any among these, the figures are better than the line's will be."
        ]
    return without_known(examples, state.table.images, inspector.info.frame, progress)


def _untaught(inspector: Inspector, examples: Sequence[Example]) -> list[str]:
    """A note on the labels that the model does not know, if there are any. One may be a misnamed good class."""
    info = inspector.info
    names = sorted({label for example in examples for label in example.labels} - {info.good_class, *info.labels})
    counted = f"as defects (its good class is {info.good_class!r})" if info.good_class else "as wrongly named"
    return [f"The model was never taught {', '.join(names)}. Those photos count {counted}."] if names else []
