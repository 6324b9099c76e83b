"""A camera's picture in millimetres."""

from dataclasses import dataclass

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

    def place(self, origin_mm: float | None) -> Place:
        """As events give it: measured from `origin_mm`, or with no position along the belt."""
        return Place(
            along_mm=None if origin_mm is None else round(self.front - origin_mm, 2),
            across_mm=round(self.near, 2),
            length_mm=round(self.length, 2),
            width_mm=round(self.width, 2),
        )


def patch_in_view(camera: CameraConfig, box: Box, frame_size: tuple[int, int]) -> Patch:
    """A box, measured from the edge at which product leaves the picture. All zeros if the scale is not known."""
    x, y, w, h = box
    width, height = frame_size
    front, length, near, breadth = {
        "down": (height - y - h, h, x, w),
        "up": (y, h, x, w),
        "right": (width - x - w, w, y, h),
        "left": (x, w, y, h),
    }[camera.direction]
    scale, offset = camera.mm_per_pixel or 0, camera.across_offset_mm
    return Patch(front * scale, (front + length) * scale, near * scale + offset, (near + breadth) * scale + offset)
