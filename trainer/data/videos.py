"""Learning from videos."""

from collections.abc import Sequence
from pathlib import Path

from edge_runtime.frames.annotate import save_png
from edge_runtime.frames.files import VIDEO_SUFFIXES, StoredFrame, stored_frames
from trainer.data.example import Example
from trainer.data.pictures import clear_pictures, picture_path
from trainer.progress import ProgressBar, in_parallel

MAX_FRAMES = 60
STRETCHES = 10


def is_video(path: Path) -> bool:
    """Whether the name is a video's. Hidden files are not."""
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.name.startswith(".")


def evenly_spaced_frames(path: Path, count: int) -> list[StoredFrame]:
    """Up to `count` frames from all over a photo, a folder or a video. No more than twice that are held at a time."""
    kept: list[StoredFrame] = []
    stride = 1
    for number, stored in enumerate(stored_frames(path)):
        if number % stride == 0:
            kept.append(stored)
            if len(kept) == 2 * count:
                kept, stride = kept[::2], 2 * stride
    count = min(count, len(kept))
    return [kept[index * len(kept) // count] for index in range(count)]


def with_video_frames(
    examples: Sequence[Example], folder: Path, progress: ProgressBar
) -> tuple[list[Example], list[str]]:
    """The examples with each video replaced by some of its frames, which are saved in `folder`; and notes."""

    def frames_of(example: Example) -> list[Example]:
        stored, frames = evenly_spaced_frames(example.path, MAX_FRAMES), []
        for number, each in enumerate(stored):
            save_png(each.read(), path := picture_path(folder, example.labels, example.path, each.video_index))
            # Neighbouring frames overlap, so they are held out together.
            frames.append(Example(path, example.labels, f"{example.group}#{number * STRETCHES // len(stored)}"))
        return frames

    if not (videos := [example for example in examples if is_video(example.path)]):
        return list(examples), []
    clear_pictures(folder)
    frames = [frame for each in in_parallel(frames_of, videos, progress, "Reading videos") for frame in each]
    note = (
        f"{len(frames)} frames of {len(videos)} video(s) were used, each with its video's label. They are in {folder}."
    )
    return [*(example for example in examples if not is_video(example.path)), *frames], [note]
