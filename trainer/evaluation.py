"""`beltsight evaluate`: a model file on labelled images, through the code that the line runs."""

from collections.abc import Sequence

from edge_runtime.errors import FrameError
from edge_runtime.frames.files import stored_frames
from edge_runtime.model.batch import inspect_stored
from edge_runtime.model.inspector import Inspector
from trainer.labels.example import Example
from trainer.outcome import Outcome
from trainer.progress import Progress, silent


def evaluate(inspector: Inspector, examples: Sequence[Example], progress: Progress = silent) -> list[Outcome]:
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


def untaught(inspector: Inspector, examples: Sequence[Example]) -> list[str]:
    """A note on the labels that the model does not know, if there are any. One may be a misnamed good class."""
    info = inspector.info
    names = sorted({label for example in examples for label in example.labels} - {info.good_class, *info.labels})
    counted = f"as defects (its good class is {info.good_class!r})" if info.good_class else "as wrongly named"
    return [f"The model was never taught {', '.join(names)}. Those photos count {counted}."] if names else []
