"""paho's client, with what it lacks. Only this file relies on paho's protected attributes."""

import logging
import time
from typing import Any, NamedTuple

import paho.mqtt.client as paho
from paho.mqtt.enums import MQTTErrorCode

log = logging.getLogger(__name__)


class Unanswered(NamedTuple):
    """A published message that the broker has not acknowledged."""

    mid: int
    age_s: float


class Wire(paho.Client):
    """A paho client that can honour the broker's Receive Maximum, and whose network thread never dies unnoticed."""

    def limit_in_flight(self, count: int) -> None:
        """Queue QoS 1 messages beyond `count` unacknowledged ones. Call it before the first is published.

        paho ignores the Receive Maximum, and its own setter is closed by the time that the broker has announced it.
        """
        self._max_inflight_messages = min(self._max_inflight_messages, count)

    def oldest_unanswered(self) -> Unanswered | None:
        """A broker works in order, so this is the message that it was reading if it has hung up."""
        with self._out_message_mutex:
            message = next(iter(self._out_messages.values()), None)
        return Unanswered(message.mid, time.monotonic() - message.timestamp) if message else None

    def loop_forever(self, *arguments: Any, **options: Any) -> MQTTErrorCode:
        """End the connection if paho cannot read a packet, such as Mosquitto's answer to `message_size_limit`."""
        try:
            return super().loop_forever(*arguments, **options)
        except Exception as error:
            log.warning("The broker sent a packet that cannot be read (%r).", error)
            return self._loop_rc_handle(MQTTErrorCode.MQTT_ERR_PROTOCOL)
