"""A blocking client for the tools that listen to stations, and send them commands."""

import math
import queue
import time
import uuid
from collections.abc import Iterator, Sequence
from typing import Self

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.mqtt.connection import Connection, connect
from edge_runtime.mqtt.parts import PartHeader
from edge_runtime.mqtt.session import BrokerError, Client, Received
from edge_runtime.mqtt.topics import ROOT
from edge_runtime.mqtt.transfer import Transfer

WAKE_S = 0.25
"""On Windows, Ctrl-C does not interrupt a wait for a queue, so no wait is longer than this."""

ALERT_FILTERS = tuple(
    f"{ROOT}/+/{levels}"
    for levels in ("+/defect", "+/extent", "+/gap", "+/object", "+/status", "roll", "status", "stats", "model/state")
)
"""What stations say by themselves, apart from samples."""


class Subscriber:
    """Receives messages in order, and reconnects by itself.

    Entering the `with` block returns once the broker has accepted the subscriptions, or raises BrokerError::

        with Subscriber(BrokerConfig(url="mqtt://127.0.0.1:1883")) as subscriber:
            for received in subscriber.messages(timeout_s=5):
                print(received.topic, received.payload)

    With a `session_name`, the broker keeps what arrives while this subscriber is away, and sends again whatever was
    not acknowledged.
    """

    def __init__(
        self, broker: BrokerConfig, filters: Sequence[str] = ALERT_FILTERS, session_name: str | None = None
    ) -> None:
        self._broker = broker
        self._inbox: queue.SimpleQueue[Received] = queue.SimpleQueue()
        self._client = Client(
            id=session_name or f"beltsight-{uuid.uuid4().hex[:12]}",
            filters=filters,
            on_message=self._inbox.put,
            persistent=session_name is not None,
        )
        self._connection = Connection(broker, self._client)

    def __enter__(self) -> Self:
        self._connection.start(connect(self._broker, self._client))
        return self

    def __exit__(self, *_exception: object) -> None:
        self._connection.close(timeout_s=1)

    @property
    def connected(self) -> bool:
        """Whether the broker is there at this moment."""
        return self._connection.session is not None

    def receive(self, timeout_s: float | None = None) -> Received | None:
        """The next message, or None after `timeout_s`. Call its `acknowledge` once it is safe, or the flow stops."""
        deadline_s = time.monotonic() + (math.inf if timeout_s is None else timeout_s)
        while True:
            try:
                return self._inbox.get(timeout=min(WAKE_S, max(0, deadline_s - time.monotonic())))
            except queue.Empty:
                if time.monotonic() >= deadline_s:
                    return None

    def messages(self, timeout_s: float | None = None) -> Iterator[Received]:
        """Messages, already acknowledged, until `timeout_s` has passed in all and none is waiting."""
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        while received := self.receive(None if deadline is None else max(0, deadline - time.monotonic())):
            received.acknowledge()
            yield received

    def send(self, topic: str, payload: bytes | str) -> None:
        """Publish, and wait for the broker to accept. Raises BrokerError."""
        session = self._connection.session
        if session is None:
            raise BrokerError(f"{self._broker.url}: the connection dropped. Try again.")
        session.send(topic, payload.encode() if isinstance(payload, str) else payload)

    def send_in_parts(self, topic: str, header: PartHeader, content: bytes) -> None:
        """As `send`, for content of any size. Each part starts with `header`."""
        Transfer(lambda: self._connection.session).send(topic, header, content)
