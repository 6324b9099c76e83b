"""Publishing the station's state: when it changes, at each interval, and after each connection."""

import logging
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from edge_runtime.config.station import StationConfig
from edge_runtime.events.state import Stats
from edge_runtime.monitoring.prometheus import PrometheusServer
from edge_runtime.monitoring.warnings import find_warnings
from edge_runtime.mqtt.topics import topic
from edge_runtime.outbox.store import Outbox
from edge_runtime.recipes.selector import Selector
from edge_runtime.reject.gate import Gate
from edge_runtime.station.camera import Camera
from edge_runtime.station.link import Link
from edge_runtime.updates.receiver import UpdateReceiver

ANNOUNCED = "losses_announced"

log = logging.getLogger(__name__)


class Reporter:
    """Used by one thread."""

    def __init__(
        self,
        config: StationConfig,
        link: Link,
        cameras: Sequence[Camera],
        outbox: Outbox,
        updates: UpdateReceiver,
        gate: Gate | None,
        running_roll: Callable[[], str | None],
        selector: Selector | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._config = config
        self._link = link
        self._cameras = cameras
        self._outbox = outbox
        self._updates = updates
        self._gate = gate
        self._running_roll = running_roll
        self._selector = selector
        self._clock = clock
        self._prometheus = PrometheusServer(config.monitoring) if config.monitoring.prometheus_port else None
        self._due_s = float("-inf")
        self._states: dict[str, str] = {}
        self._warnings: list[str] = []
        self._old_losses = outbox.note(ANNOUNCED) or 0

    def tick(self) -> None:
        """Publish what is due."""
        station = self._config.station
        if self._link.tick():
            self._link.publish(topic(station, "model", "state"), self._updates.state().to_json(), retain=True)
            self._due_s = float("-inf")
        due = self._clock() >= self._due_s
        statuses = [camera.status() for camera in self._cameras]
        for status in statuses:
            changed = self._states.get(status.camera) != status.state
            if changed:
                self._states[status.camera] = status.state
                log.info("Camera %s: %s", status.camera, status.detail or status.state)
            if changed or due:
                self._link.publish(topic(station, status.camera, "status"), status.to_json(), retain=True)
        if due:
            self._due_s = self._clock() + self._config.monitoring.interval_s
            stats = self._take_stats()
            self._link.publish(topic(station, "stats"), stats.to_json(), retain=True)
            if self._prometheus:
                self._prometheus.show(stats, statuses, self._link.session is not None)

    def report_now(self) -> None:
        """Publish everything."""
        self._due_s = float("-inf")
        self.tick()

    def close(self) -> None:
        """Stop serving Prometheus."""
        if self._prometheus:
            self._prometheus.close()

    def _take_stats(self) -> Stats:
        stats = Stats(
            station=self._config.station,
            time=datetime.now(UTC),
            instance=self._outbox.identity,
            roll=self._running_roll(),
            recipe=self._updates.recipe,
            cameras={camera.name: camera.take_stats() for camera in self._cameras},
            outbox=self._outbox.stats(),
            reject=self._gate.stats() if self._gate else None,
            warnings=[],
        )
        warnings = [*find_warnings(stats, self._old_losses), *self._updates.warnings, *self._link.warnings]
        warnings += [self._outbox.damage] if self._outbox.damage else []
        warnings += [self._selector.warning] if self._selector and self._selector.warning else []
        for warning in warnings:
            if warning not in self._warnings:
                log.warning("%s", warning)
        self._warnings = warnings
        if self._link.session and stats.outbox.events_lost > (self._outbox.note(ANNOUNCED) or 0):
            self._outbox.add([], {ANNOUNCED: stats.outbox.events_lost})
        return stats.model_copy(update={"warnings": warnings})
