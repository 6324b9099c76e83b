"""`beltsight evaluate`: a model file on labelled images, through the code that the line runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edge_runtime.errors import FrameError
from edge_runtime.frames.files import stored_frames
from edge_runtime.model.batch import inspect_stored
from edge_runtime.model.inspector import Inspector
from trainer.data.duplicates import without_duplicates
from trainer.data.example import Example, in_model_terms
from trainer.data.reading import read_labelled
from trainer.progress import ProgressBar, silent
from trainer.selection.metrics import Outcome, figures_of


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


def evaluate(model: Path, data: Path, progress: ProgressBar = silent) -> Evaluation:
    """Measure `model` on the labelled images in `data`. Copies and near-identical images count once."""
    inspector, labelled = Inspector(model), read_labelled(data, "evaluate")
    examples = in_model_terms(labelled.examples, inspector.info.good_class, inspector.info.labels)
    distinct = without_duplicates(examples, progress, one_each=True)
    outcomes = inspect_examples(inspector, distinct.examples, progress)
    return Evaluation(
        inspector, examples, outcomes, [*labelled.notes, *distinct.notes, *_untaught(inspector, examples)]
    )


def inspect_examples(
    inspector: Inspector, examples: Sequence[Example], progress: ProgressBar = silent
) -> list[Outcome]:
    """Each example's outcome. An image that cannot be inspected stops it, since a rate without it would mislead."""
    frames = (frame for example in examples for frame in stored_frames(example.path))
    results = progress(inspect_stored(inspector, frames), "Inspecting photos", len(examples))
    outcomes = []
    for result, example in zip(results, examples, strict=True):
        if isinstance(result, FrameError):
            raise result
        found, score = tuple(result.inspection.labels), result.inspection.score
        outcomes.append(Outcome(image=example.name, labels=example.labels, found=found, score=score))
    return outcomes


def _untaught(inspector: Inspector, examples: Sequence[Example]) -> list[str]:
    """A note on the labels that the model does not know, if there are any. One may be a misnamed good class."""
    info = inspector.info
    names = sorted({label for example in examples for label in example.labels} - {info.good_class, *info.labels})
    counted = f"as defects (its good class is {info.good_class!r})" if info.good_class else "as wrongly named"
    return [f"The model was never taught {', '.join(names)}. Those photos count {counted}."] if names else []
