"""The frames in an image, a folder or a video, in order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from edge_runtime.errors import BeltsightError, FrameError
from edge_runtime.frames.decode import Frame, read_image

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"})
VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ts", ".webm", ".wmv"})


@dataclass(frozen=True)
class StoredFrame:
    """One frame on disk. `read` raises FrameError if it is damaged, so that the others can go on."""

    path: Path
    video_index: int | None
    read: Callable[[], Frame]

    @property
    def name(self) -> str:
        """The file, and the frame's number if it is a video."""
        return str(self.path) if self.video_index is None else f"{self.path}, frame {self.video_index}"


def is_image(path: Path) -> bool:
    """Whether the name is an image's. Hidden files, such as macOS's `._photo.jpg`, are not."""
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def list_images(folder: Path) -> list[Path]:
    """Every image in and below `folder`, sorted by name. Hidden folders are passed over."""
    return sorted(
        path
        for path in folder.rglob("*")
        if is_image(path) and not path.is_dir() and not any(p.startswith(".") for p in path.relative_to(folder).parts)
    )


def stored_frames(path: Path) -> Iterator[StoredFrame]:
    """The frames of an image, a folder of images or a video. A path that holds none is refused at once."""
    if path.is_dir():
        images = list_images(path)
        if not images:
            raise BeltsightError(f"{path}: holds no images. Give a folder of PNG, JPEG, TIFF, BMP, PGM or WebP files.")
        return (StoredFrame(image, None, partial(read_image, image)) for image in images)
    if not path.exists():
        raise BeltsightError(f"{path}: does not exist. Give an image, a folder or a video.")
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return _video_frames(path)
    return iter([StoredFrame(path, None, partial(read_image, path))])


def _video_frames(path: Path) -> Iterator[StoredFrame]:
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    try:
        index = 0
        while (frame := capture.read()[1]) is not None:
            yield StoredFrame(path, index, partial(np.asarray, frame))
            index += 1
        if index == 0:
            yield StoredFrame(path, index, partial(_refuse, f"{path}: is cut short or not a video. Copy it again."))
    finally:
        capture.release()


def _refuse(message: str) -> Frame:
    raise FrameError(message)
