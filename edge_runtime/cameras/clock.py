"""From a camera's own timestamps to the station's clock."""

from collections import deque

WINDOW_S = 5.0
MAX_SPREAD_S = 10.0
"""A timestamp that is further than this from what its arrival suggests is from a clock that was reset."""


class SourceClock:
    """A frame can be delayed, but cannot come early. So the quickest recent delivery gives the two clocks' offset.

    Only recent ones count, because the clocks drift apart.
    """

    def __init__(self) -> None:
        self._offsets: deque[tuple[float, float]] = deque()
        """Arrival and offset, both rising."""
        self._stamp_s = float("inf")

    def sent_s(self, stamp_s: float, arrived_s: float, *, awaited: bool) -> float:
        """When a frame would have arrived without any delay. `awaited` is false if it had been queueing."""
        offsets, offset_s = self._offsets, arrived_s - stamp_s
        if stamp_s <= self._stamp_s or (awaited and offset_s - offsets[0][1] > MAX_SPREAD_S):
            offsets.clear()  # with no usable timestamps, this leaves the time of arrival
        self._stamp_s = stamp_s
        while offsets and offsets[-1][1] >= offset_s:
            offsets.pop()
        offsets.append((arrived_s, offset_s))
        while awaited and offsets[0][0] < arrived_s - WINDOW_S:
            offsets.popleft()
        return stamp_s + offsets[0][1]
