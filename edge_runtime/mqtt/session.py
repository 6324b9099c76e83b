"""One connection to the broker, from CONNECT until it drops.

A session is never reused. paho would keep unsent messages in memory and send them after reconnecting, beside the
outbox's own copies.
"""

import logging
import queue
import socket
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.errors import BeltsightError
from edge_runtime.mqtt.limits import Limits
from edge_runtime.mqtt.probe import refuses_version_5
from edge_runtime.mqtt.topics import MAX_MESSAGE_BYTES
from edge_runtime.mqtt.wire import Unanswered, Wire

ANSWER_TIMEOUT_S = 10
PROBE_AFTER_S = 0.3
POLL_S = 0.05
SESSION_EXPIRY_S = 30 * 86400
RECEIVE_WINDOW = 500
PACKET_HEADER_BYTES = 1024
UNSUPPORTED_PROTOCOL = 132
DENIALS = (134, 135)  # bad user name or password; not authorised
TOPIC_DENIALS = (135, 144, 151)  # not authorised; topic name invalid; quota exceeded
RETAIN_UNSUPPORTED, QOS_UNSUPPORTED = 154, 155

log = logging.getLogger(__name__)


class BrokerError(BeltsightError):
    """The broker cannot be reached, or did not take a message."""


class DeniedError(BrokerError):
    """The broker said no, or is not the broker that the certificate names. Waiting will not help."""


class WrongProtocolError(BrokerError):
    """The broker refused this version of MQTT, or hung up without an answer."""


class TooLargeError(BrokerError):
    """A message is over the broker's announced limit, or Beltsight's own."""


class WillRefusedError(BrokerError):
    """The broker cannot keep the will as it was given. It may keep one within `limits`."""

    def __init__(self, message: str, limits: Limits) -> None:
        super().__init__(message)
        self.limits = limits


@dataclass(frozen=True)
class Received:
    """A message from the broker, which counts it as delivered once `acknowledge` is called."""

    topic: str
    payload: bytes
    retained: bool
    acknowledge: Callable[[], object]


@dataclass(frozen=True)
class Receipt:
    """The broker's answer to a published message."""

    session: "Session"
    mid: int
    refusal: str | None
    denied: bool
    """Whether the refusal is of the topic or the user, and not of this one message."""


@dataclass(frozen=True)
class Client:
    """Who connects. The callbacks run on the network thread, and must not wait for the broker."""

    id: str
    filters: Sequence[str]
    on_message: Callable[[Received], object]
    on_receipt: Callable[[Receipt], object] = lambda _receipt: None
    will: tuple[str, str] | None = None
    persistent: bool = False


class Session:
    """Connects and subscribes, or raises BrokerError. It keeps to the broker's Receive Maximum, QoS and retaining."""

    def __init__(self, broker: BrokerConfig, client: Client, *, version_5: bool, limits: Limits) -> None:
        self.version_5 = version_5
        self.limits = limits
        self.ended = threading.Event()
        self._url = broker.url
        self._client = client
        self._answers: queue.SimpleQueue[list[ReasonCode]] = queue.SimpleQueue()
        self._heard = threading.Event()
        self._refusals: dict[int, Receipt] = {}
        self._paho = self._configure(broker)
        try:
            self._connect(broker)
            for topic_filter in client.filters:
                self.subscribe(topic_filter)
        except BrokerError:
            self.close()
            raise

    @property
    def tells_refusals(self) -> bool:
        """Whether a receipt without a refusal means that the broker took the message."""
        return self.version_5 and self.limits.qos > 0

    @property
    def unanswered(self) -> Unanswered | None:
        """The oldest message that awaits its acknowledgement."""
        return self._paho.oldest_unanswered()

    def publish(self, topic: str, payload: bytes | str, *, retain: bool = False) -> paho.MQTTMessageInfo:
        """Send without waiting. A Receipt with the same mid follows, unless the session ends first."""
        return self._paho.publish(topic, payload, qos=self.limits.qos, retain=retain and self.limits.retain)

    def deliver(self, topic: str, payload: bytes | str, timeout_s: float, *, retain: bool = False) -> bool:
        """Publish, and return whether the broker answered in time."""
        return self._await(self.publish(topic, payload, retain=retain), timeout_s)

    def send(self, topic: str, payload: bytes) -> None:
        """Publish, and wait for the broker to accept. Raises BrokerError."""
        if len(payload) > (room := self.limits.room(topic)):
            raise TooLargeError(f"{self._url}: a message for {topic} is over the limit of {room} bytes.")
        sent = self.publish(topic, payload)
        if not self._await(sent, ANSWER_TIMEOUT_S):
            raise BrokerError(f"{self._url}: did not acknowledge a message on {topic}. Try again.")
        if receipt := self._refusals.get(sent.mid):
            kind = DeniedError if receipt.denied else BrokerError
            raise kind(f"{self._url}: refused a message on {topic} ({receipt.refusal}). Check its ACL and limits.")

    def subscribe(self, topic_filter: str) -> None:
        """Subscribe, and wait for the broker to agree."""
        self._paho.subscribe(topic_filter, qos=1)
        answer = self._answer()
        if not answer:
            raise BrokerError(f"{self._url}: the connection dropped.")
        if answer[0].is_failure:
            raise DeniedError(f"{self._url}: does not let this user read {topic_filter}. Allow it in the broker's ACL.")

    def close(self) -> None:
        """Say goodbye, so that the will is not published. Does not wait: a frozen broker would never answer."""
        self._paho.disconnect()

    def cut(self) -> None:
        """Drop the connection without a goodbye, so that the broker publishes the will."""
        with suppress(OSError):
            if isinstance(connection := self._paho.socket(), socket.socket):
                connection.shutdown(socket.SHUT_RDWR)

    def _await(self, sent: paho.MQTTMessageInfo, timeout_s: float) -> bool:
        deadline_s = time.monotonic() + timeout_s
        try:
            while not (sent.is_published() or self.ended.is_set()) and time.monotonic() < deadline_s:
                sent.wait_for_publish(min(POLL_S, timeout_s))
            return sent.is_published()
        except (RuntimeError, ValueError):  # paho's ways of saying that the connection has gone
            return False

    def _configure(self, broker: BrokerConfig) -> Wire:
        mqtt = Wire(
            CallbackAPIVersion.VERSION2,
            self._client.id,
            clean_session=None if self.version_5 else not self._client.persistent,
            protocol=paho.MQTTv5 if self.version_5 else paho.MQTTv311,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        mqtt.suppress_exceptions = True  # an exception in a callback would silently end the network thread
        mqtt.max_queued_messages = 1000
        if broker.username:
            mqtt.username_pw_set(broker.username, broker.password())
        if context := broker.tls():
            mqtt.tls_set_context(context)
        if self._client.will:
            mqtt.will_set(*self._client.will, qos=self.limits.qos, retain=self.limits.retain)
        mqtt.on_socket_open = self._on_socket_open
        mqtt.on_connect = self._on_connect
        mqtt.on_subscribe = lambda _c, _u, _mid, reasons, _p: self._on_answer(reasons)
        mqtt.on_disconnect = self._on_disconnect
        mqtt.on_publish = self._on_publish
        mqtt.on_message = self._on_message
        return mqtt

    def _connect(self, broker: BrokerConfig) -> None:
        options: dict[str, Any] = {}
        if self.version_5:
            properties = Properties(PacketTypes.CONNECT)
            properties.MaximumPacketSize = MAX_MESSAGE_BYTES + PACKET_HEADER_BYTES
            properties.ReceiveMaximum = RECEIVE_WINDOW
            properties.SessionExpiryInterval = SESSION_EXPIRY_S if self._client.persistent else 0
            options = {"clean_start": not self._client.persistent, "properties": properties}
        try:
            self._paho.connect(*broker.address, keepalive=broker.keepalive_s, **options)
        except ssl.SSLCertVerificationError as error:
            raise DeniedError(
                f"{self._url}: its certificate is not trusted ({error.verify_message}). "
                "Give the CA file that signed it, and the host name that it was made for."
            ) from error
        except OSError as error:
            raise BrokerError(
                f"{self._url}: cannot be reached ({error.strerror or error}). Check the address, and that it runs."
            ) from error
        self._paho.loop_start()
        misread = self.version_5 and not self._heard.wait(PROBE_AFTER_S) and refuses_version_5(broker)
        answer = [] if misread else self._answer()
        if not answer or answer[0].value == UNSUPPORTED_PROTOCOL:
            raise WrongProtocolError(
                f"{self._url}: closed the connection. Check whether this port needs mqtts://, a client certificate "
                "or another version of MQTT."
            )
        if answer[0].value in DENIALS:
            raise DeniedError(f"{self._url}: refused the login ({answer[0]}). Check the user name and password.")
        refusal = f"{self._url}: refused the connection ({answer[0]}). Look in the broker's log."
        if answer[0].value == RETAIN_UNSUPPORTED and self.limits.retain:
            raise WillRefusedError(refusal, replace(self.limits, retain=False))
        if answer[0].value == QOS_UNSUPPORTED and self.limits.qos:
            raise WillRefusedError(refusal, replace(self.limits, qos=0))
        if answer[0].is_failure:
            raise BrokerError(refusal)

    def _answer(self) -> list[ReasonCode]:
        try:
            return self._answers.get(timeout=ANSWER_TIMEOUT_S)
        except queue.Empty:
            raise BrokerError(f"{self._url}: does not answer. Check that it is an MQTT broker's port.") from None

    def _on_socket_open(self, _mqtt: paho.Client, _user: None, connection: Any) -> None:
        # Nagle's algorithm would hold an event back for 40 ms behind any small packet.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _on_connect(
        self, _mqtt: object, _user: None, _flags: object, reason: ReasonCode, more: Properties | None
    ) -> None:
        if not reason.is_failure:
            self.limits = self.limits.narrowed(more)
            self._paho.limit_in_flight(self.limits.in_flight)
        self._on_answer([reason])

    def _on_answer(self, reasons: list[ReasonCode]) -> None:
        self._answers.put(reasons)
        self._heard.set()

    def _on_disconnect(self, *_details: object) -> None:
        self.ended.set()
        self._on_answer([])

    def _on_publish(self, _mqtt: paho.Client, _user: None, mid: int, reason: ReasonCode, _more: Properties) -> None:
        receipt = Receipt(self, mid, str(reason) if reason.is_failure else None, reason.value in TOPIC_DENIALS)
        if receipt.refusal:
            self._refusals[mid] = receipt
        else:
            self._refusals.pop(mid, None)  # mids come round again
        self._client.on_receipt(receipt)

    def _on_message(self, mqtt: paho.Client, _user: None, message: paho.MQTTMessage) -> None:
        acknowledge = partial(mqtt.ack, message.mid, message.qos)
        if len(message.payload) > MAX_MESSAGE_BYTES:
            log.warning("Refused a message on %r: it is over the limit of %d bytes.", message.topic, MAX_MESSAGE_BYTES)
            acknowledge()
        else:
            self._client.on_message(Received(message.topic, bytes(message.payload), message.retain, acknowledge))
