"""Figures that need a person's attention, in words."""

from collections.abc import Iterator

from edge_runtime.events.state import Stats
from edge_runtime.monitoring.meter import DRIFT_WARNING


def find_warnings(stats: Stats, old_losses: int) -> Iterator[str]:
    """A sentence or two for each. `old_losses` were announced by an earlier run."""
    outbox, reject = stats.outbox, stats.reject
    for name, camera in stats.cameras.items():
        if abs(camera.drift or 0) >= DRIFT_WARNING:
            yield f"Good frames of camera {name} have drifted from the training set. Check light and focus, or teach."
    if outbox.disk_full:
        yield "The disk is full: events wait in memory, without pictures. Free some space."
    if outbox.events_lost > old_losses:
        yield f"{outbox.events_lost - old_losses} events have been lost. The station's log says why."
    if reject and not reject.connected:
        coils = " and ".join(map(str, reject.faulty_coils or []))
        yield f"The reject device does not answer for coil {coils}, or does not keep its value. Check its settings."
    if reject and reject.late:
        yield "Product has reached the gate before its verdict or its signal. Check the load and the reject device."
    if reject and reject.failed:
        yield f"The gate could not be shut {reject.failed} time(s), so product passed that was to be rejected."
