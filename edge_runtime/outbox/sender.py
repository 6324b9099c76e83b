"""From the outbox to the broker, in order."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from edge_runtime.mqtt.session import BrokerError, DeniedError, Receipt, Session
from edge_runtime.outbox.store import Entry, Outbox

WINDOW = 20
RETRY_S = 2.0
ECHO_TIMEOUT_S = 15.0
IDLE_S = 0.25

log = logging.getLogger(__name__)


@dataclass
class _Flight:
    entry: Entry
    accepted_s: float | None = None


class Sender:
    """Keeps a window of events in flight, and removes each from the outbox once the broker has taken it.

    MQTT 5 says so in its acknowledgement. MQTT 3.1.1 acknowledges even what its ACL denies, so there the sender
    subscribes to its own topics and waits for each event to come back. After a refusal it offers the oldest event
    alone until that is taken.

    paho's callbacks only fill a queue. They run under paho's lock, and can come before `publish` has returned.
    """

    def __init__(
        self,
        outbox: Outbox,
        current_session: Callable[[], Session | None],
        *,
        trust_acknowledgements: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.refusal: str | None = None
        self.delivered = 0
        self._outbox = outbox
        self._current_session = current_session
        self._trust = trust_acknowledgements
        self._clock = clock
        self._news: queue.SimpleQueue[Receipt | bytes | None] = queue.SimpleQueue()
        self._stopped = threading.Event()
        self._session: Session | None = None
        self._echoed_topics: set[str] = set()
        self._flights: dict[int, _Flight] = {}
        self._last_row = 0
        self._resume_s = 0.0

    def tell(self, news: Receipt | bytes | None = None) -> None:
        """Pass on a receipt, or the payload of an event that came back; or just wake the sender."""
        self._news.put(news)

    def stop(self) -> None:
        """Make `run` return."""
        self._stopped.set()
        self.tell()

    def run(self) -> None:
        """Send until stopped."""
        while not self._stopped.is_set():
            taken = self._read_news()
            session = self._current_session()
            if taken:
                self.refusal = None
                self.delivered += len(taken)
                self._outbox.remove(taken)
            if session is not self._session:
                self._session, self._echoed_topics = session, set()
                self._start_over()
            if session and self._clock() >= self._resume_s:
                self._fill_window(session)

    def _read_news(self) -> list[int]:
        """The rows that the broker has taken."""
        taken = []
        try:
            news = self._news.get(timeout=IDLE_S)
            while True:
                if (mid := self._confirmed_by(news)) is not None:
                    taken.append(self._flights.pop(mid).entry.row)
                news = self._news.get_nowait()
        except queue.Empty:
            pass
        oldest = next(iter(self._flights.values()), None)
        if oldest and oldest.accepted_s is not None and self._clock() - oldest.accepted_s > ECHO_TIMEOUT_S:
            self._refused(oldest.entry.topic, "it was acknowledged, but did not come back to the station")
        return taken

    def _confirmed_by(self, news: Receipt | bytes | None) -> int | None:
        if isinstance(news, bytes):
            return next((mid for mid, flight in self._flights.items() if flight.entry.payload.encode() == news), None)
        if news is None or news.session is not self._session or news.mid not in self._flights:
            return None
        flight = self._flights[news.mid]
        if news.refusal:
            self._refused(flight.entry.topic, news.refusal)
            return None
        flight.accepted_s = self._clock()
        return None if flight.entry.topic in self._echoed_topics else news.mid

    def _fill_window(self, session: Session) -> None:
        room = (1 if self.refusal else WINDOW) - len(self._flights)
        for entry in self._outbox.waiting(self._last_row, room) if room > 0 else []:
            if not (session.version_5 or self._trust or entry.topic in self._echoed_topics):
                try:
                    session.subscribe(entry.topic)
                except DeniedError:
                    self._refused(entry.topic, "the station may not read it back")
                    return
                except BrokerError:
                    session.close()
                    return
                self._echoed_topics.add(entry.topic)
            sent = session.publish(entry.topic, entry.payload)
            if sent.rc:
                return
            self._flights[sent.mid] = _Flight(entry)
            self._last_row = entry.row

    def _refused(self, topic: str, reason: str) -> None:
        refusal = f"The broker refuses an event on {topic} ({reason}). Let the station read and write it in the ACL."
        if refusal != self.refusal:
            log.error("%s", refusal)
        self.refusal = refusal
        self._resume_s = self._clock() + RETRY_S
        self._start_over()

    def _start_over(self) -> None:
        self._flights.clear()
        self._last_row = 0
