"""Putting a station together, running it, and stopping it."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from math import inf

from edge_runtime.cameras.capture import Source
from edge_runtime.cameras.ledger import Ledger
from edge_runtime.cameras.watched import WatchedFolder
from edge_runtime.config.station import StationConfig
from edge_runtime.line.inputs import Setup
from edge_runtime.line.line import Line
from edge_runtime.line.state import Progress, from_notes
from edge_runtime.monitoring.liveness import Liveness, notify
from edge_runtime.monitoring.meter import Meter
from edge_runtime.mqtt.session import BrokerError, DeniedError
from edge_runtime.outbox.pixels import PixelStore
from edge_runtime.outbox.store import Outbox
from edge_runtime.recipes.mount import Mount
from edge_runtime.recipes.source import captures_of
from edge_runtime.station.camera import Camera, default_workers
from edge_runtime.station.control import Control
from edge_runtime.station.link import Link
from edge_runtime.station.loop import Inbox, LineLoop
from edge_runtime.station.preflight import Equipment, preflight, setup_of
from edge_runtime.station.reporter import Reporter
from edge_runtime.station.shadow import Outlet
from edge_runtime.station.timing import gate_delay_s
from edge_runtime.station.writer import Writer
from edge_runtime.updates.receiver import UpdateReceiver
from edge_runtime.updates.store import ModelStore

TICK_S = 0.05
SYNC_S = 0.5
STALLED_S = 5.0
BROKER_PATIENCE_S = 60.0
# A stop takes at most the sum of these, which leaves room within two seconds.
LAST_FRAMES_S, LAST_WRITES_S, LAST_EVENTS_S, GOODBYE_S = 0.4, 0.5, 0.3, 0.5
UNHURRIED_GOODBYE_S = 10.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Summary:
    """A run's totals over all cameras. `unsent` events are still in the outbox."""

    inspected: int
    not_inspected: int
    defects: int
    unsent: int


def run_station(
    config: StationConfig, stop: threading.Event | None = None, sources: Mapping[str, Source] | None = None
) -> Summary:
    """Run until `stop` is set or, if every source is a folder or a video, until the broker has all their events.

    It may be called on any thread. It prints nothing, and logs to the `edge_runtime` logger::

        config = StationConfig(
            station="demo",
            state_dir=Path("state"),
            broker=BrokerConfig(url="mqtt://127.0.0.1:1883"),
            cameras={"top": CameraConfig(source="frames", model=Path("model.onnx"))},
        )
        summary = run_station(config)

    `sources` replaces the named cameras' sources with generators of `Capture`, such as a simulated line. Give such a
    camera the source `usb:0` to have it treated as live. Raises BeltsightError for bad settings, when inspection
    hangs for good, and when a finite run cannot deliver its events, which then stay in the outbox.
    """
    equipment = preflight(config)
    with ExitStack() as files:
        outbox = files.enter_context(closing(Outbox(config.state_path, int(config.storage.outbox_mb * 2**20))))
        meters = _Station(config, equipment, outbox, sources or {}, files).run(stop or threading.Event())
    return Summary(
        inspected=sum(meter.inspected for meter in meters),
        not_inspected=sum(meter.not_inspected for meter in meters),
        defects=sum(meter.defects for meter in meters),
        unsent=outbox.depth,
    )


class _Station:
    def __init__(
        self,
        config: StationConfig,
        equipment: Equipment,
        outbox: Outbox,
        sources: Mapping[str, Source],
        files: ExitStack,
    ) -> None:
        self._config = config
        self._outbox = outbox
        self._files = files
        self._gate = equipment.gate
        self._selector = equipment.selector
        self._store = store = ModelStore(equipment.book)
        updates = UpdateReceiver(config.station, equipment.keys, store, outbox.identity)
        self._pixels = PixelStore(config.state_path / "pixels", int(config.storage.pixels_mb * 2**20))
        self._link = Link(config.station, config.broker, outbox)
        self._writer = Writer(config.station, outbox, self._pixels, self._link.publish)
        self._setups = {name: setup_of(config, mount.outfit) for name, mount in store.mounts.items()}
        state = from_notes(outbox.note, config.cameras, time.monotonic(), time.time())
        state.owes_stop &= bool(config.reject and config.reject.stop_coil is not None)
        inbox = Inbox()
        outlet = Outlet(config.station, self._pixels, self._link.publish, lambda: line.rolls.running)
        self._cameras = [
            Camera(
                config.station,
                name,
                setup,
                store.mounts[name],
                sources.get(name) or self._source(name, setup, store.mounts[name], state.cameras.get(name)),
                setup.camera.workers or default_workers(setup.camera, len(config.cameras)),
                partial(inbox.put, None),
                outlet,
            )
            for name, setup in self._setups.items()
        ]
        line = Line(self._setups, state, time.monotonic())
        self._loop = LineLoop(line, self._cameras, inbox, self._writer, self._gate)
        self._control = Control(config.station, self._link, self._pixels, updates, store.mounts, inbox.put)
        self._reporter = Reporter(
            config, self._link, self._cameras, outbox, updates, self._gate, lambda: line.rolls.running, self._selector
        )
        self._liveness = Liveness(config.state_path)
        self._failures: list[Exception] = []
        self._threads: list[threading.Thread] = []
        self._ending = threading.Event()
        self._written = threading.Event()

    def run(self, stop: threading.Event) -> list[Meter]:
        self._start()
        goodbye_s = GOODBYE_S
        try:
            while not all(camera.pool.finished for camera in self._cameras) and self._tick(stop):
                pass
            if not stop.is_set():
                self._deliver_the_rest(stop)
            if not stop.is_set():
                goodbye_s = UNHURRIED_GOODBYE_S
        finally:
            self._stop(goodbye_s)
        return [camera.meter for camera in self._cameras]

    def _source(self, name: str, setup: Setup, mount: Mount, stored: Progress | None) -> Source:
        if setup.camera.kind != "watch":
            return partial(captures_of, mount, paced=bool(setup.reject))
        bookmark = stored.bookmark if stored else None
        finished, inspected = (0, bookmark) if isinstance(bookmark, tuple) else (bookmark, None)
        ledger = self._files.enter_context(
            closing(Ledger(self._config.state_path / f"watched-{name}.sqlite", finished))
        )
        return WatchedFolder(setup.camera, ledger, stored.frontier.at_s if stored else -inf, inspected).captures

    def _start(self) -> None:
        if self._outbox.depth:
            log.info("%d events from an earlier run wait in the outbox.", self._outbox.depth)
        self._link.start()
        for work in (
            self._link.sender.run,
            self._pixels.run,
            self._write,
            self._loop.run,
            self._control.run,
            self._keep_disk,
        ):
            self._spawn(work)
        if self._gate:
            self._spawn(self._gate.run)
        if selector := self._selector:
            self._spawn(lambda: selector.run(self._control.choose_number, self._store, self._ending))
        for name, setup in self._setups.items():
            if setup.camera.gate_distance_mm and not setup.reject:
                log.info("Camera %s is a recording, so it leaves the gate alone. See replay under [reject].", name)
        for camera in self._cameras:
            camera.start(self._spawn)
        notify("READY=1")

    def _spawn(self, work: Callable[[], object]) -> None:
        """A thread that dies must end the station, and not leave it running with a part missing."""

        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self._failures.append(error)

        self._threads.append(threading.Thread(target=guarded, name=work.__qualname__, daemon=True))
        self._threads[-1].start()

    def _tick(self, stop: threading.Event) -> bool:
        """Do the periodic work, and wait a moment. Returns whether to go on."""
        if self._failures:
            raise self._failures[0]
        for camera in self._cameras:
            camera.pool.supervise()
        self._reporter.tick()
        if self._written.is_set() or time.monotonic() - self._loop.turned_s < STALLED_S:
            self._liveness.show()
        return not stop.wait(TICK_S)

    def _write(self) -> None:
        self._writer.run()
        self._written.set()

    def _keep_disk(self) -> None:
        while not self._ending.wait(SYNC_S):
            if self._outbox.disk_full:
                self._pixels.clear()
            self._outbox.sync()

    def _deliver_the_rest(self, stop: threading.Event) -> None:
        passed_s = time.monotonic() + max(map(gate_delay_s, self._setups.values()))
        while time.monotonic() < passed_s and self._tick(stop):
            pass
        self._loop.stop()
        while not self._written.wait(TICK_S) and self._tick(stop):
            pass
        delivered, progress_s = self._link.sender.delivered, time.monotonic()
        while (self._outbox.depth or not self._link.session) and self._tick(stop):
            if self._link.sender.delivered != delivered:
                delivered, progress_s = self._link.sender.delivered, time.monotonic()
            problem = self._link.problem
            if isinstance(problem, DeniedError) or time.monotonic() - progress_s > BROKER_PATIENCE_S:
                raise BrokerError(
                    f"{problem or f'{self._config.broker.url}: does not take events.'} "
                    f"{self._outbox.depth} events wait in {self._outbox.path}, and the next run sends them."
                )

    def _stop(self, goodbye_s: float) -> None:
        notify("STOPPING=1")
        self._ending.set()
        closer = threading.Thread(target=self._reporter.close, daemon=True)  # the HTTP server takes half a second
        closer.start()
        deadline_s = time.monotonic() + LAST_FRAMES_S
        for camera in self._cameras:
            camera.stop()
        for camera in self._cameras:
            camera.finish(deadline_s)
        self._loop.stop()
        if self._gate and (reject := self._config.reject):
            is_live = any(setup.reject and setup.camera.kind != "stored" for setup in self._setups.values())
            self._gate.stop(leave_on=is_live and reject.not_inspected and reject.while_stopped)
        self._written.wait(LAST_WRITES_S)
        self._pixels.stop()
        with suppress(queue.Full):
            self._link.commands.put_nowait(None)
        deadline_s = time.monotonic() + LAST_EVENTS_S
        while self._outbox.depth and self._link.session and time.monotonic() < deadline_s:
            time.sleep(0.005)
        self._link.sender.stop()
        self._reporter.report_now()
        deadline_s = time.monotonic() + goodbye_s
        self._link.close(deadline_s)
        for thread in [*self._threads, closer]:
            thread.join(max(0, deadline_s - time.monotonic()))
