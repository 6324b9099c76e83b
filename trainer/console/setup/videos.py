"""An uploaded video, of which some frames become a product's photos."""

from pathlib import Path

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.annotate import save_png
from edge_runtime.frames.files import VIDEO_SUFFIXES, stored_frames
from trainer.console.apart import run_apart
from trainer.console.jobs import Job
from trainer.console.setup.photos import Batch, Photos
from trainer.progress import ProgressBar


def video_suffix(name: str) -> str:
    """The ending of a video's name. Raises BeltsightError for any other name."""
    if (suffix := Path(name).suffix.lower()) not in VIDEO_SUFFIXES:
        raise BeltsightError(f"{name}: is not a kind of video that can be read. Give MP4, AVI, MKV, MOV or WebM.")
    return suffix


def add_video(photos: Photos, batch: Batch, name: str, video: Path, frames: int, job: Job) -> dict[str, int]:
    """Keep up to `frames` frames from all over `video`, whose folder is scratch space. Raises BeltsightError.

    A damaged video adds none. Otherwise those that were kept stay, however it ends.
    """
    try:
        taken = run_apart(job, save_frames, video, frames)  # a decoder that crashes must not end the recording
    except BeltsightError as error:
        raise type(error)(str(error).replace(str(video), name)) from None
    kept = 0
    for number, path in job.progress(taken.items(), "Adding its frames", len(taken)):
        job.check()
        kept += photos.add(batch, f"{Path(name).stem}-{number}.png", path.read_bytes())
        path.unlink()
    return {"kept": kept, "repeats": len(taken) - kept}


def save_frames(video: Path, count: int, progress: ProgressBar) -> dict[int, Path]:
    """Evenly spaced frames as PNGs beside the video, by their numbers. It is read twice, so that memory stays flat."""
    total = len([stored.read().shape for stored in progress(stored_frames(video), "Checking the video", None)])
    paths = {number: video.with_name(f"{number}.png") for number in (step * total // count for step in range(count))}
    for number, stored in enumerate(progress(stored_frames(video), "Reading the video", total)):
        if number in paths:
            save_png(stored.read(), paths[number])
    return paths
