"""From the outbox to the broker, in order on each topic."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from edge_runtime.mqtt.session import BrokerError, DeniedError, Receipt, Session
from edge_runtime.outbox.entry import Entry, without_picture
from edge_runtime.outbox.holdup import Failure, Holdup, Offer
from edge_runtime.outbox.store import Outbox

WINDOW = 20
ANSWER_TIMEOUT_S = 60.0
ECHO_TIMEOUT_S = 15.0
ECHO_PATIENCE_S = 1.0
"""After this, an event that has not come back no longer takes a place in the window."""
SIZE_MEMORY_S = 600.0
"""For this long, events as large as one that the broker would not take go without their pictures."""
IDLE_S = 0.25

log = logging.getLogger(__name__)


@dataclass
class _Flight:
    offer: Offer
    since_s: float
    on_trial: bool
    alone: bool
    """Whether nothing else awaited an answer when it was sent, or was sent before its own."""
    accepted: bool = False


class Sender:
    """Keeps a window of events in flight, and removes each from the outbox once the broker has taken it.

    MQTT 5 says so in its acknowledgement. MQTT 3.1.1 acknowledges even what its ACL denies, and QoS 0 acknowledges
    nothing, so there the sender subscribes to its own topics and waits for each event to come back. An event that is
    not taken puts its topic in a Holdup, and the other topics go on.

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
        self.delivered = 0
        self.refusal: str | None = None
        """Why some events wait although the broker is there."""
        self.stuck = False
        """Whether only such events are left."""
        self._outbox = outbox
        self._current_session = current_session
        self._trust = trust_acknowledgements
        self._clock = clock
        self._news: queue.SimpleQueue[Receipt | bytes | None] = queue.SimpleQueue()
        self._stopped = threading.Event()
        self._session: Session | None = None
        self._echoed_topics: set[str] = set()
        self._flights: dict[int, _Flight] = {}
        self._holdups: dict[str, Holdup] = {}
        self._taken: list[Offer] = []
        self._newest_taken: dict[str, int] = {}
        self._last_row = self._openings = self._suspect_row = 0
        self._too_large_bytes, self._too_large_until_s = 0, float("-inf")
        self._stripped_until_s = float("-inf")

    @property
    def warnings(self) -> list[str]:
        """What needs a person's attention."""
        stripped = "Events are too large for the broker, and go without their pictures. Raise its packet limit."
        return [each for each in (self.refusal, self._clock() < self._stripped_until_s and stripped) if each]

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
            self._read_news(IDLE_S)
            if (session := self._current_session()) is not self._session:
                self._read_news(0)
                self._change_session(session)
            if session:
                self._time_out(session)
                if not self._run_trials(session):
                    self._fill_window(session)
            self._report()

    def _read_news(self, timeout_s: float) -> None:
        try:
            news = self._news.get(timeout=timeout_s)
            while True:
                if isinstance(news, bytes):
                    self._on_echo(news)
                elif news and news.session is self._session and news.mid in self._flights:
                    self._on_receipt(news)
                news = self._news.get_nowait()
        except queue.Empty:
            pass
        if self._taken:
            taken, self._taken = self._taken, []
            stripped = sum(offer.whole_bytes is not None for offer in taken)
            self._outbox.remove([offer.row for offer in taken], pictures_dropped=stripped)
            self.delivered += len(taken)

    def _on_receipt(self, receipt: Receipt) -> None:
        flight = self._flights[receipt.mid]
        if receipt.refusal:
            del self._flights[receipt.mid]
            self._hold(flight.offer.topic, Failure.DENIED if receipt.denied else Failure.REFUSED, receipt.refusal)
        elif flight.offer.topic in self._echoed_topics:
            flight.accepted, flight.since_s = True, self._clock()
        else:
            self._take(self._flights.pop(receipt.mid))

    def _on_echo(self, payload: bytes) -> None:
        mid = next((mid for mid, flight in self._flights.items() if flight.offer.payload == payload), None)
        if mid is not None:
            flight, order = self._flights[mid], list(self._flights)
            for earlier in order[: order.index(mid)]:  # a topic keeps its order, so these will not come any more
                if self._flights[earlier].offer.topic == flight.offer.topic:
                    self._miss_echo(earlier)
            self._take(self._flights.pop(mid))

    def _miss_echo(self, mid: int) -> None:
        self._hold(self._flights.pop(mid).offer.topic, Failure.NO_ECHO, "it did not come back to the station")

    def _take(self, flight: _Flight) -> None:
        offer = flight.offer
        self._taken.append(offer)
        self._newest_taken[offer.topic] = max(offer.row, self._newest_taken.get(offer.topic, 0))
        if offer.whole_bytes:
            self._stripped_until_s = self._clock() + SIZE_MEMORY_S
            if flight.on_trial and not self._known_too_large(offer.whole_bytes):
                self._too_large_bytes, self._too_large_until_s = offer.whole_bytes, self._stripped_until_s
        if flight.on_trial:
            self._flights = {mid: other for mid, other in self._flights.items() if other.offer.row != offer.row}
            if holdup := self._holdups.get(offer.topic):
                if offer.row == holdup.head_row:
                    self._release(offer.topic)
                else:
                    holdup.offers.clear()
                    holdup.head_row, holdup.overtaken = None, True

    def _hold(self, topic: str, failure: Failure, reason: str) -> None:
        holdup = self._holdups.setdefault(topic, Holdup(failure, reason))
        holdup.failure, holdup.reason = failure, reason
        if failure is Failure.DENIED:
            holdup.offers.clear()

    def _release(self, topic: str) -> None:
        del self._holdups[topic]
        self._last_row = 0

    def _change_session(self, session: Session | None) -> None:
        """Whatever was in flight may have made the broker hang up. It goes again in order, and one at a time."""
        for flight in self._flights.values():
            self._suspect(flight.offer, blamed=flight.on_trial or (flight.alone and not flight.accepted))
        self._session, self._echoed_topics, self._flights, self._last_row = session, set(), {}, 0

    def _suspect(self, offer: Offer, *, blamed: bool) -> None:
        self._suspect_row = max(self._suspect_row, offer.row)
        if blamed:
            self._hold(offer.topic, Failure.HUNG_UP, "it hangs up")

    def _time_out(self, session: Session) -> None:
        now_s = self._clock()
        for mid, flight in list(self._flights.items()):
            if flight.accepted and now_s - flight.since_s > ECHO_TIMEOUT_S:
                self._miss_echo(mid)
            elif not flight.accepted and now_s - flight.since_s > ANSWER_TIMEOUT_S:
                session.cut()

    def _run_trials(self, session: Session) -> bool:
        """Move each holdup on. Returns whether other events must wait, so that a hang-up has only one suspect."""
        if any(flight.alone and not flight.accepted for flight in self._flights.values()):
            return True
        for topic, holdup in list(self._holdups.items()):
            if not holdup.offers and all(flight.offer.topic != topic for flight in self._flights.values()):
                self._next_round(session, topic, holdup)
            if holdup.offers:
                if session.unanswered is None:
                    self._send(session, holdup.offers.popleft(), on_trial=True, alone=True)
                return True
        return False

    def _next_round(self, session: Session, topic: str, holdup: Holdup) -> None:
        if (row := holdup.head_row) is not None and holdup.fail_round(self._clock()):
            log.error("An event on %s is lost: the broker takes others, but not this one (%s).", topic, holdup.reason)
            self._outbox.remove([row], lost=True)
            self._release(topic)
            return
        if self._clock() < holdup.due_s:
            return
        entries = self._outbox.waiting(0, 1, topic=topic)
        if not entries:
            self._release(topic)
            return
        holdup.head_row = entries[0].row
        holdup.overtaken = holdup.head_row < self._newest_taken.get(topic, 0)
        if not holdup.overtaken:
            entries += self._later_events(session, topic, holdup, holdup.head_row)
        for entry in entries:
            holdup.offers.append(first := self._first_offer(session, entry))
            if first.whole_bytes is None and (bare := _bare_offer(entry)):
                holdup.offers.append(bare)

    def _later_events(self, session: Session, topic: str, holdup: Holdup, head_row: int) -> list[Entry]:
        """Events that can show whether the topic is open."""
        if holdup.failure is Failure.NO_ECHO:  # they go before the oldest's fate is known, so they keep their order
            return self._outbox.waiting(head_row, WINDOW, topic=topic)
        reach = 4 ** min(holdup.rounds, 4)  # to get past a run of bad events in a few rounds
        later = self._outbox.waiting(max(head_row, holdup.tried_row), max(WINDOW, reach), topic=topic)
        later = later or self._outbox.waiting(head_row, 1, topic=topic)
        room_bytes = session.limits.room(topic)
        fitting = (entry for entry in later if len(self._first_offer(session, entry).payload) <= room_bytes)
        chosen = list(islice(fitting, reach))[-1:]
        holdup.tried_row = (chosen or later)[-1].row if later else 0
        return chosen

    def _fill_window(self, session: Session) -> None:
        overdue_s = self._clock() - ECHO_PATIENCE_S
        room = WINDOW - sum(not flight.accepted or flight.since_s > overdue_s for flight in self._flights.values())
        if room <= 0:
            return
        if self._openings != self._outbox.openings:
            self._openings, self._last_row = self._outbox.openings, 0
        flying, newest_row = {flight.offer.row for flight in self._flights.values()}, self._outbox.last_row
        entries = self._outbox.waiting(self._last_row, room, skipping=list(self._holdups))
        for entry in entries:
            if entry.row not in flying:
                if (alone := entry.row <= self._suspect_row) and session.unanswered:
                    return
                if not self._send(session, self._first_offer(session, entry), on_trial=False, alone=alone):
                    return
                if alone:
                    self._last_row = entry.row
                    return
            self._last_row = entry.row
        if len(entries) < room and self._holdups:  # the held events need not be passed over again
            self._last_row = max(self._last_row, newest_row)

    def _first_offer(self, session: Session, entry: Entry) -> Offer:
        whole = Offer(entry.row, entry.topic, entry.payload.encode())
        fits = len(whole.payload) <= session.limits.room(entry.topic) and not self._known_too_large(len(whole.payload))
        return whole if fits else _bare_offer(entry) or whole

    def _known_too_large(self, size: int) -> bool:
        return size >= self._too_large_bytes and self._clock() < self._too_large_until_s

    def _send(self, session: Session, offer: Offer, *, on_trial: bool, alone: bool) -> bool:
        topic = offer.topic
        if len(offer.payload) > session.limits.room(topic):
            self._hold(topic, Failure.TOO_LARGE, "it is too large")
        elif self._listen(session, offer, alone):
            sent = session.publish(topic, offer.payload)
            if not sent.rc:
                self._flights[sent.mid] = _Flight(offer, self._clock(), on_trial, alone)
            elif on_trial:  # the connection had gone before, so this round proves nothing
                self._holdups[topic].offers.appendleft(offer)
            return not sent.rc
        self.tell()
        return False

    def _listen(self, session: Session, offer: Offer, alone: bool) -> bool:
        """Subscribe to a topic if only an echo can confirm its events. Returns whether they can be sent."""
        topic = offer.topic
        if session.tells_refusals or self._trust or topic in self._echoed_topics:
            return True
        try:
            session.subscribe(topic)
        except DeniedError:
            self._hold(topic, Failure.DENIED, "the station may not read it back")
        except BrokerError:
            self._suspect(offer, blamed=alone)
            session.cut()
            session.ended.wait(IDLE_S)
        else:
            self._echoed_topics.add(topic)
        return topic in self._echoed_topics

    def _report(self) -> None:
        confirmed = [holdup.warning(topic) for topic, holdup in self._holdups.items() if holdup.confirmed]
        self.refusal = " ".join(confirmed) or None
        all_held = bool(confirmed) and len(confirmed) == len(self._holdups)
        self.stuck = all_held and not self._flights and self._last_row >= self._outbox.last_row


def _bare_offer(entry: Entry) -> Offer | None:
    bare = without_picture(entry.payload)
    return Offer(entry.row, entry.topic, bare.encode(), len(entry.payload.encode())) if bare else None
