"""Noticing other stations that use this station's name."""

import socket
import threading
import time
from collections.abc import Callable

from edge_runtime.events.commands import Greeting
from edge_runtime.events.messages import new_id

GREET_S = 2.0
FORGET_S = 7.0


class Namesakes:
    """The stations that have been heard under this one's name. Thread-safe.

    A station greets when it connects. One that hears a stranger greets back, and they go on until one falls silent.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.greeting = Greeting(id=new_id(), host=socket.gethostname())
        self._clock = clock
        self._lock = threading.Lock()
        self._heard: dict[str, tuple[str, float]] = {}
        self._changed = False
        self._greet_s = 0.0

    @property
    def warning(self) -> str | None:
        """The alarm, which reads the same on every station that is involved."""
        with self._lock:
            hosts = sorted([self.greeting.host, *(host for host, _ in self._heard.values())])
        if len(hosts) == 1:
            return None
        return (
            f"Another station has the same name, so their events are mixed and no model can be pushed. They run on "
            f"{' and '.join(hosts)}. Give each its own name."
        )

    def hear(self, greeting: Greeting) -> None:
        """Take a greeting from the broker, which also sends a station its own."""
        if greeting.id != self.greeting.id:
            with self._lock:
                self._changed |= greeting.id not in self._heard
                self._heard[greeting.id] = (greeting.host, float("-inf") if greeting.leaving else self._clock())

    def take_change(self) -> bool:
        """Whether a namesake has come or gone since the last call."""
        with self._lock:
            present = {run: heard for run, heard in self._heard.items() if self._clock() - heard[1] < FORGET_S}
            changed, self._changed = self._changed or len(present) < len(self._heard), False
            self._heard = present
        return changed

    def take_turn(self) -> bool:
        """Whether it is time to tell the namesakes that this station is still here."""
        due = bool(self._heard) and self._clock() >= self._greet_s
        if due:
            self._greet_s = self._clock() + GREET_S
        return due
