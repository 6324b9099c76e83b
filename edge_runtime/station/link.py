"""The station's connection to the broker: its status, its outbox going out, and commands coming in."""

import logging
import queue
import threading
import time

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.errors import BeltsightError
from edge_runtime.mqtt.connection import Connection
from edge_runtime.mqtt.session import BrokerError, Client, DeniedError, Received, Session
from edge_runtime.mqtt.topics import topic
from edge_runtime.outbox.sender import Sender
from edge_runtime.outbox.store import Outbox

COMMAND_TOPICS = ("model/set", "roll/set", "pixels/get")
MAX_WAITING_COMMANDS = 128

log = logging.getLogger(__name__)


class Link:
    """`connected` is set after each connection, for whoever must publish retained state again."""

    def __init__(self, station: str, broker: BrokerConfig, outbox: Outbox) -> None:
        self.commands: queue.Queue[Received | None] = queue.Queue(MAX_WAITING_COMMANDS)
        self.connected = threading.Event()
        self.sender = Sender(outbox, lambda: self.session, trust_acknowledgements=broker.trust_acknowledgements)
        outbox.on_add = self.sender.tell
        self._status_topic = topic(station, "status")
        self._command_topics = [topic(station, levels) for levels in COMMAND_TOPICS]
        self._session: Session | None = None
        self._status_lock = threading.Lock()
        self._closing = False
        client = Client(
            # With the outbox's identity, two stations that were given one name do not throw each other off.
            id=f"beltsight-{station}-{outbox.identity}",
            filters=[],
            on_message=self._on_message,
            on_receipt=self.sender.tell,
            will=(self._status_topic, "lost"),
        )
        self._connection = Connection(broker, client, self._on_connect)

    @property
    def session(self) -> Session | None:
        """The open session, once it listens for commands and has said `online`."""
        with self._status_lock:
            session = self._session
        return None if session is None or session.ended.is_set() else session

    @property
    def problem(self) -> BeltsightError | None:
        """Why events are not leaving, as far as is known."""
        return DeniedError(self.sender.refusal) if self.sender.refusal else self._connection.problem

    def start(self) -> None:
        """Connect in the background."""
        self._connection.start()

    def publish(self, topic: str, payload: bytes | str, *, retain: bool = False) -> None:
        """Send if connected. This is for what is sent again later, or can be missed; events go through the outbox."""
        if session := self.session:
            session.publish(topic, payload, retain=retain)

    def close(self, deadline_s: float) -> None:
        """Say `stopped`. If the broker does not take that in time, drop the connection, so that it says `lost`."""
        with self._status_lock:
            self._closing = True
        session, timeout_s = self.session, max(0.01, deadline_s - time.monotonic())
        if session and not session.deliver(self._status_topic, "stopped", timeout_s, retain=True):
            session.cut()
        self._connection.close(timeout_s=0.1)

    def _on_connect(self, session: Session) -> None:
        for command_topic in self._command_topics:
            try:
                session.subscribe(command_topic)
            except DeniedError as error:
                log.warning("%s", error)
            except BrokerError:
                session.cut()
                return
        with self._status_lock:
            if not self._closing:
                session.publish(self._status_topic, "online", retain=True)
                self._session = session
        self.connected.set()
        self.sender.tell()

    def _on_message(self, received: Received) -> None:
        received.acknowledge()
        if received.topic not in self._command_topics:
            self.sender.tell(received.payload)
        elif received.retained:  # it would be carried out again at every reconnection
            log.warning("Ignored a retained message on %s. Send commands without the retain flag.", received.topic)
        elif received.payload:
            try:
                self.commands.put_nowait(received)
            except queue.Full:
                log.warning("Dropped a command on %s: too many are waiting.", received.topic)
