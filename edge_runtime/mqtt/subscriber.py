"""A blocking client for the tools that listen to stations, and send them commands."""

import queue
import time
import uuid
from collections.abc import Iterator, Sequence
from typing import Self

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.mqtt.connection import Connection, connect
from edge_runtime.mqtt.session import ANSWER_TIMEOUT_S, BrokerError, Client, DeniedError, Receipt, Received
from edge_runtime.mqtt.topics import MAX_MESSAGE_BYTES, ROOT

ALERT_FILTERS = tuple(
    f"{ROOT}/+/{levels}"
    for levels in ("+/defect", "+/extent", "+/gap", "+/status", "roll", "status", "stats", "model/state")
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
        self._receipts: queue.SimpleQueue[Receipt] = queue.SimpleQueue()
        self._client = Client(
            id=session_name or f"beltsight-{uuid.uuid4().hex[:12]}",
            filters=filters,
            on_message=self._inbox.put,
            on_receipt=self._receipts.put,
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
        try:
            return self._inbox.get(timeout=timeout_s)
        except queue.Empty:
            return None

    def messages(self, timeout_s: float | None = None) -> Iterator[Received]:
        """Messages, already acknowledged, until `timeout_s` has passed in all and none is waiting."""
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        while received := self.receive(None if deadline is None else max(0, deadline - time.monotonic())):
            received.acknowledge()
            yield received

    def send(self, topic: str, payload: bytes | str) -> None:
        """Publish, and wait for the broker to accept. For one thread at a time. Raises BrokerError."""
        if len(payload) > MAX_MESSAGE_BYTES:
            raise BrokerError(f"A message for {topic} is over the limit of {MAX_MESSAGE_BYTES} bytes.")
        session = self._connection.session
        if session is None:
            raise BrokerError(f"{self._broker.url}: the connection dropped. Try again.")
        mid = session.publish(topic, payload).mid
        try:
            while (receipt := self._receipts.get(timeout=ANSWER_TIMEOUT_S)).mid != mid or receipt.session != session:
                pass
        except queue.Empty:
            raise BrokerError(f"{self._broker.url}: did not acknowledge a message on {topic}. Try again.") from None
        if receipt.refusal:
            raise DeniedError(f"{self._broker.url}: refused a message on {topic} ({receipt.refusal}). Check its ACL.")
