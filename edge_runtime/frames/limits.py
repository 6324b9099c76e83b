"""How large a frame may be."""

from edge_runtime.errors import FrameError

MAX_PIXELS = 100_000_000
MAX_IMAGE_BYTES = 640 * 2**20
"""Room for the largest frame in 16-bit colour, uncompressed."""


def check_pixels(width: int, height: int) -> None:
    """Refuse a frame that is over the limit."""
    if width * height > MAX_PIXELS:
        raise FrameError(
            f"A frame of {width} x {height} is over the limit of {MAX_PIXELS // 10**6} million pixels. "
            "Save it in several parts."
        )
