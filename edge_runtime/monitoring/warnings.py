"""Figures that need a person's attention, in words."""

from collections.abc import Iterator, Mapping

from edge_runtime.events.state import CameraStats, OutboxStats, RejectStats
from edge_runtime.monitoring.meter import DRIFT_WARNING


def find_warnings(cameras: Mapping[str, CameraStats], outbox: OutboxStats, reject: RejectStats | None) -> Iterator[str]:
    """A sentence or two for each."""
    for name, camera in cameras.items():
        if abs(camera.drift or 0) >= DRIFT_WARNING:
            yield f"Good frames of camera {name} have drifted from the training set. Check light and focus, or teach."
    if outbox.disk_full:
        yield "The disk is full: events wait in memory, without pictures. Free some space."
    if outbox.events_lost:
        yield f"{outbox.events_lost} events have been lost for want of space in the outbox."
    if reject and not reject.connected:
        yield "The reject device does not answer, so nothing is rejected. Check its address and coil."
    if reject and reject.late + reject.failed:
        yield f"Reject signals were not sent: {reject.late} too late, {reject.failed} failed."
