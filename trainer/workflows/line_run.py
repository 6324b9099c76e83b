"""A recorded run of the line, scored by a model, with its highest frames as pictures for a yes or no."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from edge_runtime.cameras.capture import Capture
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import BeltsightError, FrameError
from edge_runtime.frames.annotate import annotate, save_png
from edge_runtime.frames.files import StoredFrame, as_text, stored_frames
from edge_runtime.frames.prepare import Pixels
from edge_runtime.model.batch import inspect_stored
from edge_runtime.model.inspector import Inspector
from edge_runtime.objects.follower import Follower
from edge_runtime.objects.judge import ObjectJudge
from trainer.data.pictures import SUFFIX, clear_pictures, pictures_folder
from trainer.data.reading import read_good
from trainer.export.model_file import check_destination
from trainer.progress import ProgressBar, silent
from trainer.workflows.line_rate import LineRun, Pace

SHOWN = 20
KEPT_PICTURES = 10 * SHOWN
"""More than are shown, since an object's second look may score lower than its first."""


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
    inspector = Inspector(model)
    if inspector.info.good_class is None:
        raise BeltsightError(f"{model}: is a plain classifier, which has no threshold. Train it with a good class.")
    files, notes = read_good(source, inspector.info.good_class)
    frames = progress(_frames(files), "Inspecting the run", None)
    if inspector.objects:
        run, names, pictures = _of_objects(inspector.objects, frames, pace)
    else:
        names, scores = _scores(inspector, frames)
        run = LineRun(np.array(scores), pace, may_pass_over=inspector.info.product == "surface")
        pictures = _marked(inspector, _frames(files), run)
    clear_pictures(folder := pictures_folder(output, "line"))
    paths = {index: folder / "highest" / f"{rank:02}{SUFFIX}" for rank, index in enumerate(run.highest(SHOWN), 1)}
    for index, pixels in pictures:
        save_png(pixels, paths[index])
    return Recording(run, names, paths, notes)


def _frames(files: Sequence[Path]) -> Iterator[StoredFrame]:
    return (frame for path in files for frame in stored_frames(path))


def _scores(inspector: Inspector, frames: Iterable[StoredFrame]) -> tuple[list[str], list[float]]:
    names, scores = [], []
    for result in inspect_stored(inspector, frames):
        if isinstance(result, FrameError):
            raise result
        names.append(as_text(result.stored.name))
        scores.append(result.inspection.score)
    return names, scores


def _marked(inspector: Inspector, frames: Iterable[StoredFrame], run: LineRun) -> Iterator[tuple[int, Pixels]]:
    """The highest frames, each with a box where it scored, whatever the model's threshold."""
    highest = run.highest(SHOWN)
    for index, stored in enumerate(frames):
        if index in highest:
            pixels, score = inspector.info.frame.prepare(stored.read()), float(run.scores[index])
            keen = inspector.adjusted(min(inspector.info.threshold, score - 0.1), None)
            yield index, annotate(pixels, keen.inspect(pixels))


def _of_objects(
    judge: ObjectJudge, frames: Iterable[StoredFrame], pace: Pace
) -> tuple[LineRun, list[str], Iterator[tuple[int, Pixels]]]:
    """Objects are followed as a station follows them, so each has one score, from the look that would hold."""
    follower, count = Follower(CameraConfig(source=".")), 0
    names, scores, pictures = dict[str, str](), dict[str, float](), dict[str, Pixels]()
    for count, stored in enumerate(frames, 1):
        frame = stored.read()
        for seen in follower.follow(judge, judge.find(frame), Capture(frame, 0, 0), partial(_at_once, count)).seen:
            if seen.look:
                names[seen.id] = f"{as_text(stored.name)}, at x={seen.box[0]} y={seen.box[1]}"
                scores[seen.id], pictures[seen.id] = seen.look.inspection.score, seen.look.cut_out.pixels
        pictures = {key: pictures[key] for key in heapq.nlargest(KEPT_PICTURES, pictures, key=scores.__getitem__)}
    run, ids = LineRun(np.array(list(scores.values())), pace, count), list(scores)
    return run, list(names.values()), ((at, pictures[ids[at]]) for at in run.highest(SHOWN) if ids[at] in pictures)


def _at_once(number: int) -> AbstractContextManager[int]:
    """Frames come in their order here, so it is always their turn."""
    return nullcontext(number)
