"""`beltsight calibrate`: a new threshold for a finished model, without fitting anything."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from edge_runtime.atomic import write_atomically
from edge_runtime.errors import BeltsightError, FrameError
from edge_runtime.frames.files import StoredFrame, as_text, stored_frames
from edge_runtime.model.batch import inspect_stored
from edge_runtime.model.inspector import Inspector
from edge_runtime.model.metadata import ModelInfo
from edge_runtime.model.session import read_model
from edge_runtime.parallel import ordered_map
from trainer.data.example import Example, own_group
from trainer.data.pictures import pictures_folder
from trainer.data.reading import read_good
from trainer.export.model_file import check_destination, with_info
from trainer.export.state import TrainingState, has_state, read_state, write_model_and_state
from trainer.export.summary import TrainingSummary
from trainer.features.describer import Described, Describer
from trainer.features.table import Indices, at_most
from trainer.progress import ProgressBar, silent
from trainer.selection.good_sample import SAMPLE_FRAMES, GoodSample
from trainer.selection.metrics import Rate
from trainer.selection.threshold import describe_good_scores, outliers, robust_threshold, usual_threshold
from trainer.workflows.common import stray_notes, vouched_for
from trainer.workflows.pictures import pictures_of

MIN_FRAMES = 10
ALIKE_SPREAD = 0.3
"""Different pieces score with a deviation of about 1. Frames whose scores agree this closely show only a few."""


@dataclass(frozen=True)
class Calibrated:
    """The model's new metadata, its false alarms on the frames that were kept, and the names of those set aside."""

    info: ModelInfo
    before: Rate
    after: Rate
    strays: list[str]
    notes: list[str]


def recalibrate(
    model: Path,
    good: Path,
    false_alarm_rate: float | None,
    output: Path,
    progress: ProgressBar = silent,
    really_good: Sequence[Path] = (),
) -> Calibrated:
    """Set the threshold from a folder or video of `good` product, without its strays.

    Frames that are, or lie in, one of the paths `really_good` always count.
    """
    inspector, summary, state = _open_detector(model, output)
    info = inspector.info
    files, notes = read_good(good, str(info.good_class))
    if info.objects:
        examples = [Example(path, (str(info.good_class),), own_group(path)) for path in files]
        folder = pictures_folder(output, "calibrated")
        pictures = pictures_of(examples, info.objects, info.good_class, folder, progress, each_once=True)
        files, really_good = [example.path for example in pictures.examples], pictures.named_by(really_good)
    results = list(_scores(inspector, _frames(files), progress))
    if len(results) < MIN_FRAMES:
        raise BeltsightError(
            f"{good}: has {len(results)} {'object' if info.objects else 'frame'}(s). "
            f"Give at least {MIN_FRAMES}, and better some hundreds."
        )
    paths, names, all_scores = zip(*results, strict=True)
    vouched, scores = vouched_for(really_good, paths), np.array(all_scores)
    strays = outliers(scores) & (scores > inspector.info.threshold) & [path not in vouched for path in paths]
    kept, rate = scores[~strays], false_alarm_rate or summary.false_alarm_rate
    threshold, good_scores = robust_threshold(kept, rate), describe_good_scores(kept)
    notes += stray_notes(strays.sum())
    if good_scores.spread < ALIKE_SPREAD and threshold < (usual := max(good_scores.median, 0) + usual_threshold(rate)):
        threshold = usual
        notes.append(
            "The frames score nearly alike, as those of a belt that stands still do, so the threshold was set as wide "
            "as usual. Record many different pieces, and calibrate again."
        )

    update = {"false_alarm_rate": rate, "calibration_images": len(kept), "threshold_origin": "calibration"}
    if state:
        chosen = at_most(np.flatnonzero(~strays), SAMPLE_FRAMES)
        windows, cells = zip(*_strongest_windows(inspector, state, files, chosen), strict=True)
        state = replace(state, good_sample=GoodSample(windows, np.array(cells), scores[chosen], threshold))
    info = inspector.info.model_copy(update={"good_scores": good_scores})
    info = _save(model, info, summary.model_copy(update=update), state, threshold, output)
    before, after = (Rate.of(kept > each.threshold) for each in (inspector.info, info))
    return Calibrated(info, before, after, list(compress(names, strays)), notes)


def set_threshold(model: Path, threshold: float, output: Path) -> ModelInfo:
    """Use a threshold of the user's choosing."""
    if not abs(threshold) < np.finfo(np.float32).max:
        raise BeltsightError(f"{threshold} cannot be a threshold. Give a number on the scale of `classify`'s scores.")
    inspector, summary, state = _open_detector(model, output)
    summary = summary.model_copy(update={"calibration_images": 0, "threshold_origin": "hand"})
    return _save(model, inspector.info, summary, state and replace(state, good_sample=None), threshold, output)


def _open_detector(model: Path, output: Path) -> tuple[Inspector, TrainingSummary, TrainingState | None]:
    check_destination(output)
    inspector = Inspector(model, finds_objects=False)
    if inspector.info.good_class is None:
        raise BeltsightError(f"{model}: is a plain classifier, which has no threshold. Train it with a good class.")
    summary = TrainingSummary.of(inspector.info, model)
    return inspector, summary, read_state(model, summary.state_id) if has_state(model) else None


def _frames(files: Iterable[Path]) -> Iterator[StoredFrame]:
    return (frame for path in files for frame in stored_frames(path))


def _scores(
    inspector: Inspector, frames: Iterable[StoredFrame], progress: ProgressBar
) -> Iterable[tuple[Path, str, float]]:
    """Each frame's file, name and score."""
    for result in progress(inspect_stored(inspector, frames), "Inspecting good product", None):
        if isinstance(result, FrameError):
            raise result
        yield result.stored.path, as_text(result.stored.name), result.inspection.score


def _strongest_windows(
    inspector: Inspector, state: TrainingState, files: Sequence[Path], chosen: Indices
) -> Iterator[tuple[Described, int]]:
    """For each of the `chosen` frames, the features of the window that gave its score, and the frame's cells."""
    describer = Describer(state.descriptor, inspector.info.frame)
    describe = describer.of_windows

    def strongest(stored: StoredFrame) -> tuple[Described, int]:
        pixels = inspector.info.frame.prepare(stored.read())
        if state.descriptor.alignment:
            described = describer(pixels)
            return described, described.cells
        _, found = inspector.explain(pixels)
        assert found
        origin = found.window_origins[found.scores.max(axis=(1, 2)).argmax()]
        return describe(describer.cut_window(pixels, origin, found.scores.shape[1:])), found.scores.size

    return ordered_map(strongest, (frame for number, frame in enumerate(_frames(files)) if number in chosen))


def _save(
    model: Path, info: ModelInfo, summary: TrainingSummary, state: TrainingState | None, threshold: float, output: Path
) -> ModelInfo:
    """Write the model with a new threshold, and its state if it has one."""
    summary = summary.model_copy(update={"state_id": uuid.uuid4().hex} if state else {})
    info = info.model_copy(
        update={"threshold": float(np.float32(threshold)), "training": summary.model_dump(mode="json")}
    )
    content = with_info(read_model(model), info)
    if state:
        write_model_and_state(output, content, replace(state, id=summary.state_id))
    else:
        write_atomically(output, content)
    return info
