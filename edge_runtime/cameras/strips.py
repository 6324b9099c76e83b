"""Joining a line-scan camera's strips into frames."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from edge_runtime.cameras.capture import Capture, Captures, Fault
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import FrameError
from edge_runtime.frames.decode import Frame

TOO_SHORT = Fault("unreadable", "The strips are too few to make one frame.")
UNLIKE = Fault("unreadable", "The strips differ in width or in kind.")


def joined(strips: Captures, camera: CameraConfig, lines: int) -> Captures:
    """Frames of `lines` lines, one for each `mm_per_frame`. Where that is less than a frame's length, they overlap."""
    joiner = _Joiner(camera, lines)
    with closing(strips):
        for strip in strips:
            yield from joiner.add(strip) if strip else [None]
    yield from joiner.rest()


class _Joiner:
    """A lost strip is taken to be as high as the others, and each frame that would have held some of it is lost."""

    def __init__(self, camera: CameraConfig, lines: int) -> None:
        self._lines, self._mm_per_line = lines, camera.mm_per_pixel or 1
        self._step = round((camera.mm_per_frame or 0) / self._mm_per_line)
        self._strips: list[tuple[int, Frame | Fault]] = []
        """Each with the number of the line after it."""
        self._height = int(camera.features.get("Height", 1))
        self._count, self._due = 0, lines
        self._latest: Capture | None = None

    def add(self, strip: Capture) -> Iterator[Capture]:
        content, before_s = _pixels(strip), (self._latest or strip).captured_s
        self._height = self._height if isinstance(content, Fault) else len(content)
        self._count, self._latest = self._count + self._height, strip
        self._strips.append((self._count, content))
        while self._due <= self._count:
            early_s = (strip.captured_s - before_s) * (self._count - self._due) / self._height
            yield replace(strip, content=self._frame(self._due), captured_s=strip.captured_s - early_s)
            self._strips = [each for each in self._strips if each[0] > self._due - self._lines]
            self._due += self._step

    def rest(self) -> Iterator[Capture]:
        """A last frame for the lines that are in none yet."""
        if self._latest and self._count < self._lines:
            yield replace(self._latest, content=TOO_SHORT)
        elif self._latest and (short := self._due - self._count) < self._step:
            yield replace(self._latest, content=self._frame(self._count), short_mm=short * self._mm_per_line)

    def _frame(self, end: int) -> Frame | Fault:
        """`end` is in the latest strip."""
        parts = []
        for after, content in self._strips:
            if after > end - self._lines:
                if isinstance(content, Fault):
                    return content
                parts.append(content)
        if len({(part.shape[1:], part.dtype) for part in parts}) > 1:
            return UNLIKE
        return np.concatenate(parts)[: end - self._count or None][-self._lines :]  # type: ignore[return-value]


def _pixels(strip: Capture) -> Frame | Fault:
    try:
        return strip.read()
    except FrameError as error:
        return Fault("unreadable", str(error))
