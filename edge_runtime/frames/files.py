"""The frames in an image, a folder or a video, in order."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edge_runtime.errors import BeltsightError, FrameError
from edge_runtime.frames.decode import RAW_SUFFIXES, Frame, read_image
from edge_runtime.frames.headers import FORMATS
from edge_runtime.frames.video import read_video

IMAGE_SUFFIXES = frozenset(
    {".bmp", ".dib", ".jfif", ".jpe", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)
VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts"}
    | {".webm", ".wmv"}
)
_UNREAD_SUFFIXES = RAW_SUFFIXES.union(
    {".avif", ".dcm", ".exr", ".fits", ".gif", ".hdr", ".heic", ".heif", ".hif", ".j2k", ".jp2", ".jxl", ".jxr"},
    {".pam", ".pcx", ".pfm", ".psd", ".tga"},
    {".cdb", ".cine", ".himg", ".idb", ".mim", ".seq"},  # from machine-vision software
)
"""Photos that cannot be decoded. They count as images, so that they are refused by name and not passed over."""
_PHOTO_SUFFIXES = IMAGE_SUFFIXES | _UNREAD_SUFFIXES
SYSTEM_FOLDERS = frozenset({"$recycle.bin", "@eadir", "__macosx", "lost+found", "system volume information"})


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


def as_text(path_or_message: Path | str) -> str:
    """Text that JSON can carry, even where a file's name is not UTF-8."""
    return os.fsencode(path_or_message).decode(errors="backslashreplace")


def is_image(path: Path) -> bool:
    """Whether the name is an image's. Hidden files, such as macOS's `._photo.jpg`, are not."""
    return path.suffix.lower() in _PHOTO_SUFFIXES and not path.name.startswith(".")


def list_images(folder: Path) -> list[Path]:
    """Every image in and below `folder`, sorted by name."""
    return [path for path in list_files(folder) if is_image(path)]


def list_files(folder: Path) -> list[Path]:
    """Every file in and below `folder`, sorted by name. Links are followed; what systems hide is passed over."""
    return sorted(_walk(folder, frozenset()))


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:
        return
    try:
        with os.scandir(folder) as scan:
            entries = [(entry.name, entry.is_dir()) for entry in scan if not entry.name.startswith(".")]
    except OSError as error:
        raise BeltsightError(f"{folder}: cannot be listed ({error.strerror}). Check its permissions.") from error
    for name, is_folder in entries:
        if not is_folder:
            yield folder / name
        elif name.lower() not in SYSTEM_FOLDERS:
            yield from _walk(folder / name, above | {real})


def stored_frames(path: Path) -> Iterator[StoredFrame]:
    """The frames of an image, a video, or a folder of either. A path that holds none is refused at once."""
    return (frame for file in stored_files(path) for frame in _file_frames(file))


def stored_files(path: Path) -> list[Path]:
    """The files that `stored_frames` reads."""
    if path.is_dir():
        files = [file for file in list_files(path) if is_image(file) or file.suffix.lower() in VIDEO_SUFFIXES]
        if not files:
            raise BeltsightError(f"{path}: holds no images or videos. Give a folder of {FORMATS} files.")
        return files
    if not path.exists():
        raise BeltsightError(f"{path}: does not exist. Give an image, a folder or a video.")
    return [path]


def _file_frames(path: Path) -> Iterator[StoredFrame]:
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        yield StoredFrame(path, None, partial(read_image, path))
        return
    for index, frame in enumerate(read_video(path)):
        yield StoredFrame(path, index, partial(_given, frame))


def _given(frame: Frame | FrameError) -> Frame:
    if isinstance(frame, FrameError):
        raise frame
    return frame
