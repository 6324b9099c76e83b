"""A camera's picture in millimetres."""

from dataclasses import dataclass, replace

from edge_runtime.config.camera import CameraConfig
from edge_runtime.events.messages import Place
from edge_runtime.frames.prepare import Box


@dataclass(frozen=True)
class Patch:
    """A rectangle on the belt, in millimetres. `front` reaches the gate before `back` does."""

    front: float
    back: float
    near: float
    far: float

    @property
    def length(self) -> float:
        """Along the belt."""
        return self.back - self.front

    @property
    def width(self) -> float:
        """Across the belt."""
        return self.far - self.near

    def moved(self, along: float) -> "Patch":
        """The same patch, further back."""
        return Patch(self.front + along, self.back + along, self.near, self.far)

    def joined(self, other: "Patch") -> "Patch":
        """The smallest patch that holds both."""
        along = min(self.front, other.front), max(self.back, other.back)
        return Patch(*along, min(self.near, other.near), max(self.far, other.far))

    def overlap(self, other: "Patch", along_slack: float = 0, across_slack: float = 0) -> float:
        """The area that both cover, once the slack is added to each side."""
        along = min(self.back, other.back) - max(self.front, other.front) + along_slack
        across = min(self.far, other.far) - max(self.near, other.near) + across_slack
        return max(0, along) * max(0, across)

    def place(self, origin_mm: float | None, edge_mm: float = 0) -> Place:
        """As events give it: measured from `origin_mm`, or with no position along the belt; and from `edge_mm`."""
        return Place(
            along_mm=None if origin_mm is None else round(self.front - origin_mm, 2),
            across_mm=round(self.near - edge_mm, 2),
            length_mm=round(self.length, 2),
            width_mm=round(self.width, 2),
        )


class Picture:
    """What a camera's frames of one size show, measured from the edge at which product leaves them.

    `inspected` is the model's region of interest, if it has one. Where edges are followed, that is moved across the
    whole picture. Lengths are all zero if the scale is not known.
    """

    def __init__(self, camera: CameraConfig, size: tuple[int, ...], roi: Box | None) -> None:
        self._camera = camera
        self._size = size
        self._roi = roi
        self.whole = self.patch((0, 0, size[0], size[1]))
        self.inspected = self.patch(roi) if roi else self.whole
        if camera.edge_margin_mm is not None:
            self.inspected = replace(self.inspected, near=self.whole.near, far=self.whole.far)

    def of(self, size: tuple[int, ...], roi: Box | None) -> "Picture":
        """The same camera's picture for a width and height, and a region of interest."""
        return self if (size, roi) == (self._size, self._roi) else Picture(self._camera, size, roi)

    def across_mm(self, pixels: float) -> float:
        """A place across the picture."""
        return pixels * (self._camera.mm_per_pixel or 0) + self._camera.across_offset_mm

    def patch(self, box: Box) -> Patch:
        """A box of pixels."""
        x, y, w, h = box
        width, height = self._size
        front, length, near, breadth = {
            "down": (height - y - h, h, x, w),
            "up": (y, h, x, w),
            "right": (width - x - w, w, y, h),
            "left": (x, w, y, h),
        }[self._camera.direction]
        scale, offset = self._camera.mm_per_pixel or 0, self._camera.across_offset_mm
        return Patch(front * scale, (front + length) * scale, near * scale + offset, (near + breadth) * scale + offset)
