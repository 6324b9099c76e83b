"""The thread that takes messages from the broker, and acknowledges each once it is on the disk."""

import logging
import sqlite3
import threading
import time
from contextlib import ExitStack, suppress
from typing import Self

from edge_runtime.errors import BeltsightError
from edge_runtime.mqtt.session import RECEIVE_WINDOW, BrokerError, DeniedError, Received
from edge_runtime.mqtt.subscriber import ALERT_FILTERS, Subscriber
from edge_runtime.mqtt.topics import topic
from trainer.console.config import ConsoleConfig
from trainer.console.records.database import Database
from trainer.console.records.live import StationState, present_states
from trainer.console.records.storing import store

FILTERS = (*ALERT_FILTERS, topic("+", "+", "sample"))
RETRY_S = 1.0
POLL_S = 0.2

log = logging.getLogger(__name__)


class Listener:
    """Records for the length of a `with` block. A broker that is away is waited for; one that says no is an error."""

    def __init__(self, config: ConsoleConfig, database: Database) -> None:
        self._config = config
        self._database = database
        self._subscriber = Subscriber(config.broker, FILTERS, f"beltsight-console-{database.identity}")
        self._subscription = ExitStack()
        self._subscribed = False
        self._problem: str | None = None
        self._heard_s: dict[str, float] = {}
        self._deaf_until_s = time.monotonic()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="listener", daemon=True)

    def __enter__(self) -> Self:
        self._subscribe(fatal=True)
        self._thread.start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._stop.set()
        self._thread.join()
        self._subscription.close()

    @property
    def problem(self) -> str | None:
        """Why nothing is being recorded at this moment."""
        if self._problem or self._subscriber.connected:
            return self._problem
        return f"{self._config.broker.url}: the connection dropped. Check the broker and the network."

    def silence_s(self, station: str) -> float:
        """For how long a station has said nothing, while the console was able to hear it."""
        return time.monotonic() - max(self._heard_s.get(station, self._deaf_until_s), self._deaf_until_s)

    def states(self) -> dict[str, StationState]:
        """How each station is at present."""
        with self._database.reading() as db:
            return present_states(db, self.problem, self.silence_s)

    def _subscribe(self, *, fatal: bool) -> None:
        try:
            self._subscription.enter_context(self._subscriber)
        except BeltsightError as error:
            if fatal and (isinstance(error, DeniedError) or not isinstance(error, BrokerError)):
                raise
            self._complain(str(error))
        else:
            self._subscribed, self._problem = True, None

    def _run(self) -> None:
        batch: list[Received] = []
        while not self._stop.is_set():
            if self.problem:
                self._deaf_until_s = time.monotonic()
            if not self._subscribed:
                if not self._stop.wait(RETRY_S):
                    self._subscribe(fatal=False)
                continue
            while len(batch) < RECEIVE_WINDOW and (received := self._subscriber.receive(0 if batch else POLL_S)):
                batch.append(received)
            if batch and self._store(batch):
                batch = []

    def _store(self, batch: list[Received]) -> bool:
        try:
            store(self._database, batch, self._config.picture_share_bytes)
        except Exception as error:  # whatever it is, the page must say so, and the broker must keep the events
            cure = "Free some disk space." if isinstance(error, sqlite3.OperationalError) else "Restart the console."
            self._complain(f"{self._database.path}: cannot be written ({error}). Events wait at the broker. {cure}")
            self._stop.wait(RETRY_S)
            return False
        self._problem = None
        for received in batch:
            with suppress(OSError):  # the broker sends it again, and it is dropped as a duplicate
                received.acknowledge()
            if not received.retained:
                self._heard_s[received.topic.split("/")[1]] = time.monotonic()
        return True

    def _complain(self, problem: str) -> None:
        if problem != self._problem:
            log.warning("%s Trying again.", problem)
        self._problem = problem
