"""A recorded run of the line, scored by a model, with its highest frames as pictures for a yes or no."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_runtime.errors import BeltsightError, FrameError
from edge_runtime.frames.annotate import annotate, save_png
from edge_runtime.frames.files import as_text, stored_frames
from edge_runtime.model.batch import inspect_stored
from edge_runtime.model.inspector import Inspector
from trainer.data.example import Example, own_group
from trainer.data.pictures import SUFFIX, clear_pictures, pictures_folder
from trainer.data.reading import read_good
from trainer.export.model_file import check_destination
from trainer.progress import ProgressBar, silent
from trainer.workflows.line_rate import LineRun, Pace
from trainer.workflows.pictures import pictures_of

SHOWN = 20


@dataclass(frozen=True)
class Recording:
    """`names` has one for each of the run's scores. `pictures` shows the highest, by index and highest first."""

    run: LineRun
    names: list[str]
    pictures: dict[int, Path]
    notes: list[str]


def score_recording(model: Path, source: Path, pace: Pace, output: Path, progress: ProgressBar = silent) -> Recording:
    """Inspect a folder or a video. Pictures go beside the model `output`. Raises BeltsightError."""
    check_destination(output)
    inspector = Inspector(model, finds_objects=False)
    if (good := (info := inspector.info).good_class) is None:
        raise BeltsightError(f"{model}: is a plain classifier, which has no threshold. Train it with a good class.")
    (files, notes), frames, folder = read_good(source, good), None, pictures_folder(output, "calibrated")
    if info.objects:
        frames = sum(1 for path in files for _ in stored_frames(path))
        examples = [Example(path, (good,), own_group(path)) for path in files]
        pictures = pictures_of(examples, info.objects, good, folder, progress, each_once=True)
        files = [example.path for example in pictures.examples]
    names, scores = [], []
    stored = (frame for path in files for frame in stored_frames(path))
    for result in progress(inspect_stored(inspector, stored), "Inspecting the run", None):
        if isinstance(result, FrameError):
            raise result
        names.append(as_text(result.stored.name))
        scores.append(result.inspection.score)
    run = LineRun(np.array(scores), pace, frames)
    return Recording(run, names, _save_highest(inspector, files, run, pictures_folder(output, "line")), notes)


def _save_highest(inspector: Inspector, files: Sequence[Path], run: LineRun, folder: Path) -> dict[int, Path]:
    """Each with a box where it scored, whatever the model's threshold."""
    clear_pictures(folder)
    paths = {index: folder / "highest" / f"{rank:02}{SUFFIX}" for rank, index in enumerate(run.highest(SHOWN), 1)}
    for index, stored in enumerate(frame for path in files for frame in stored_frames(path)):
        if index in paths:
            pixels, score = inspector.info.frame.prepare(stored.read()), float(run.scores[index])
            keen = inspector.adjusted(min(inspector.info.threshold, score - 0.1), None)
            save_png(annotate(pixels, keen.inspect(pixels)), paths[index])
    return paths
