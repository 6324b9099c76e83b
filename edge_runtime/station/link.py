"""The station's connection to the broker: its status, its outbox going out, and commands coming in."""

import logging
import queue
import threading
import time
from contextlib import suppress
from dataclasses import replace

from pydantic import ValidationError

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.errors import BeltsightError
from edge_runtime.events.commands import Greeting
from edge_runtime.mqtt.connection import Connection
from edge_runtime.mqtt.namesakes import Namesakes
from edge_runtime.mqtt.session import BrokerError, Client, DeniedError, Received, Session
from edge_runtime.mqtt.topics import topic
from edge_runtime.outbox.entry import without_picture
from edge_runtime.outbox.sender import Sender
from edge_runtime.outbox.store import Outbox

COMMAND_TOPICS = ("model/set", "roll/set", "recipe/set", "pixels/get")
MAX_WAITING_COMMAND_BYTES = 128 * 2**20
COMMAND_OVERHEAD_BYTES = 1024
AT_ONCE_S = 3.0
"""A connection that ends this soon after it began, or after a message, was ended by the broker."""
MUTE_S = 60.0
REFRESH_S = 30.0
"""How often retained state is repeated, for subscribers to whom the broker does not send what it has retained."""
UNRETAINED_REFRESH_S = 2.0

log = logging.getLogger(__name__)


class _Commands(queue.Queue[Received | None]):
    """A queue whose size is in bytes, since a model may come in many small parts."""

    _bytes = 0

    def _qsize(self) -> int:
        return self._bytes + len(self.queue) * COMMAND_OVERHEAD_BYTES

    def _put(self, item: Received | None) -> None:
        self._bytes += len(item.payload) if item else 0
        super()._put(item)

    def _get(self) -> Received | None:
        item = super()._get()
        self._bytes -= len(item.payload) if item else 0
        return item


class Link:
    """Keeps the station connected. Whoever owns the retained state calls `tick`, and publishes it when told to."""

    def __init__(self, station: str, broker: BrokerConfig, outbox: Outbox) -> None:
        self.commands: queue.Queue[Received | None] = _Commands(MAX_WAITING_COMMAND_BYTES)
        self.namesakes = Namesakes()
        self.sender = Sender(outbox, lambda: self.session, trust_acknowledgements=broker.trust_acknowledgements)
        outbox.on_add = self.sender.tell
        self._status_topic = topic(station, "status")
        self._greeting_topic = topic(station, "pixels", "get")
        self._command_topics = [topic(station, levels) for levels in COMMAND_TOPICS]
        self._session: Session | None = None
        self._ticked_session: Session | None = None
        self._refreshed_s = self._connected_s = 0.0
        self._status_lock = threading.Lock()
        self._closing = False
        self._first_mids: dict[str, int] = {}
        """Of the first message on each topic in this session."""
        self._suspect: str | None = None
        self._muted: dict[str, tuple[float, float]] = {}
        """For topics on which the broker hangs up: since when, and for how long."""
        self._unsent: dict[str, str] = {}
        self._client = Client(
            # A restarted station takes over its own dead connection, whose will would otherwise come later.
            id=f"beltsight-{station}-{outbox.identity}",
            filters=[],
            on_message=self._on_message,
            on_receipt=self.sender.tell,
            will=(self._status_topic, "lost"),
        )
        self._connection = Connection(broker, self._client, self._on_connect, self._on_drop)

    @property
    def session(self) -> Session | None:
        """The open session, once it listens for commands and has said `online`."""
        with self._status_lock:
            session = self._session
        return None if session is None or session.ended.is_set() else session

    @property
    def problem(self) -> BeltsightError | None:
        """Why events are not leaving, as far as is known."""
        refusal = self.sender.refusal
        return DeniedError(refusal) if refusal and self.sender.stuck else self._connection.problem

    @property
    def warnings(self) -> list[str]:
        """What needs a person's attention."""
        namesakes = self.namesakes.warning
        return [*([namesakes] if namesakes else []), *self.sender.warnings, *self._unsent.copy().values()]

    def start(self) -> None:
        """Connect in the background."""
        self._connection.start()

    def tick(self) -> bool:
        """Repeat the status when that is due. Returns whether the other retained state must be published too."""
        session = self.session
        if session is None:
            return False
        connected, self._ticked_session = session is not self._ticked_session, session
        refresh_s = REFRESH_S if session.limits.retain else UNRETAINED_REFRESH_S
        # A namesake overwrites this station's state, and leaves `stopped` or `lost` behind.
        due = self.namesakes.take_change() or time.monotonic() - self._refreshed_s >= refresh_s
        if due:
            self._announce(session)
        elif self.namesakes.take_turn():
            self._send(session, self._greeting_topic, self.namesakes.greeting.model_dump_json())
        return connected or due

    def publish(self, topic: str, payload: bytes | str, *, retain: bool = False) -> None:
        """Send if connected. This is for what is sent again later, or can be missed; events go through the outbox."""
        if session := self.session:
            self._send(session, topic, payload, retain=retain)

    def close(self, deadline_s: float) -> None:
        """Say `stopped`. If the broker does not take that in time, drop the connection, so that it says `lost`."""
        with self._status_lock:
            self._closing = True
        session, timeout_s = self.session, max(0.01, deadline_s - time.monotonic())
        if session and not session.deliver(self._status_topic, "stopped", timeout_s, retain=True):
            session.cut()
        elif session and self.namesakes.warning:
            farewell = self.namesakes.greeting.model_copy(update={"leaving": True})
            session.deliver(self._greeting_topic, farewell.model_dump_json(), max(0.01, deadline_s - time.monotonic()))
        self._connection.close(timeout_s=0.1)

    def _send(self, session: Session, topic: str, payload: bytes | str, *, retain: bool = False) -> None:
        since_s, mute_s = self._muted.get(topic, (0, 0))
        content, room_bytes = payload.encode() if isinstance(payload, str) else payload, session.limits.room(topic)
        if len(content) > room_bytes:
            with suppress(ValueError):
                content = (without_picture(content.decode()) or content.decode()).encode()
        if len(content) > room_bytes:
            self._unsent[topic] = f"Messages on {topic} are too large for the broker. Raise its packet limit."
        elif time.monotonic() < since_s + mute_s:
            self._unsent[topic] = f"The broker hangs up on messages on {topic}. Check its ACL and its size limits."
        else:
            self._unsent.pop(topic, None)
            self._first_mids.setdefault(topic, session.publish(topic, content, retain=retain).mid)

    def _announce(self, session: Session) -> None:
        with self._status_lock:
            if not self._closing:
                self._send(session, self._status_topic, "online", retain=True)
                self._send(session, self._greeting_topic, self.namesakes.greeting.model_dump_json())
                self._session, self._refreshed_s = session, time.monotonic()

    def _on_connect(self, session: Session) -> None:
        self._connected_s, self._first_mids = time.monotonic(), {}
        for command_topic in self._command_topics:
            try:
                session.subscribe(command_topic)
            except DeniedError as error:
                log.warning("%s", error)
            except BrokerError:
                session.cut()
                return
        self._announce(session)
        self.sender.tell()

    def _on_drop(self, session: Session) -> None:
        now_s, last = time.monotonic(), session.unanswered
        if now_s - self._connected_s < AT_ONCE_S:
            # A station with a copy of this state folder has the same id, and the two would throw each other off.
            self._connection.client = replace(self._client, id=f"{self._client.id}-{self.namesakes.greeting.id[:8]}")
        # A topic is muted if two connections in a row end on their first message there.
        firsts = {mid: topic for topic, mid in self._first_mids.copy().items()}
        suspect = firsts.get(last.mid) if last and last.age_s < AT_ONCE_S else None
        if suspect and (suspect == self._suspect or suspect in self._muted):
            self._muted[suspect] = (now_s, max(MUTE_S, 2 * self._muted.get(suspect, (0, 0))[1]))
        self._suspect = suspect

    def _on_message(self, received: Received) -> None:
        received.acknowledge()
        if received.topic not in self._command_topics:
            self.sender.tell(received.payload)
        elif received.retained:  # it would be carried out again at every reconnection
            log.warning("Ignored a retained message on %s. Send commands without the retain flag.", received.topic)
        elif received.payload and not self._hear_greeting(received):
            try:
                self.commands.put_nowait(received)
            except queue.Full:
                log.warning("Dropped a command on %s: too many are waiting.", received.topic)

    def _hear_greeting(self, received: Received) -> bool:
        if received.topic == self._greeting_topic:
            with suppress(ValidationError):
                self.namesakes.hear(Greeting.model_validate_json(received.payload))
                return True
        return False
