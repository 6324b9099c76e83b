"""`beltsight calibrate`: a new threshold for a finished model, without fitting anything."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from edge_runtime.atomic import atomic_path, write_atomically
from edge_runtime.errors import BeltsightError, FrameError
from edge_runtime.frames.files import stored_frames
from edge_runtime.model.batch import inspect_stored
from edge_runtime.model.inspector import Inspector
from edge_runtime.model.metadata import ModelInfo
from edge_runtime.model.session import read_model
from trainer.export.model_file import check_destination, with_info
from trainer.export.state import state_path
from trainer.export.summary import TrainingSummary
from trainer.progress import ProgressBar, silent
from trainer.selection.metrics import Rate
from trainer.selection.threshold import describe_good_scores, find_threshold

MIN_FRAMES = 10


def recalibrate(
    model: Path, good: Path, false_alarm_rate: float | None, output: Path, progress: ProgressBar = silent
) -> tuple[ModelInfo, Rate, Rate]:
    """Set the threshold from a folder or video of `good` product. Returns its false alarms before and after, too."""
    inspector, summary = _open_detector(model, output)
    scores = np.array(list(_scores(inspector, good, progress)))
    if len(scores) < MIN_FRAMES:
        raise BeltsightError(
            f"{good}: has {len(scores)} frame(s). Give at least {MIN_FRAMES}, and better some hundreds."
        )
    rate = false_alarm_rate or summary.false_alarm_rate
    summary = summary.model_copy(update={"false_alarm_rate": rate, "calibration_images": len(scores)})
    info = inspector.info.model_copy(update={"good_scores": describe_good_scores(scores)})
    info = _save(model, info, summary, find_threshold(scores, rate), output)
    return info, Rate.of(scores > inspector.info.threshold), Rate.of(scores > info.threshold)


def set_threshold(model: Path, threshold: float, output: Path) -> ModelInfo:
    """Use a threshold of the user's choosing."""
    if not abs(threshold) < np.finfo(np.float32).max:
        raise BeltsightError(f"{threshold} cannot be a threshold. Give a number on the scale of `classify`'s scores.")
    inspector, summary = _open_detector(model, output)
    return _save(model, inspector.info, summary.model_copy(update={"calibration_images": 0}), threshold, output)


def _open_detector(model: Path, output: Path) -> tuple[Inspector, TrainingSummary]:
    check_destination(output)
    inspector = Inspector(model)
    if inspector.info.good_class is None:
        raise BeltsightError(f"{model}: is a plain classifier, which has no threshold. Train it with a good class.")
    return inspector, TrainingSummary.of(inspector.info, model)


def _scores(inspector: Inspector, good: Path, progress: ProgressBar) -> Iterable[float]:
    for result in progress(inspect_stored(inspector, stored_frames(good)), "Inspecting good product", None):
        if isinstance(result, FrameError):
            raise result
        yield result.inspection.score


def _save(model: Path, info: ModelInfo, summary: TrainingSummary, threshold: float, output: Path) -> ModelInfo:
    """Write the model with a new threshold. The training state still fits, and comes along."""
    info = info.model_copy(
        update={"threshold": float(np.float32(threshold)), "training": summary.model_dump(mode="json")}
    )
    content = with_info(read_model(model), info)
    if state_path(model).exists():
        with atomic_path(state_path(output)) as draft:
            shutil.copyfile(state_path(model), draft)
    write_atomically(output, content)
    return info
