"""What a broker says that it cannot do."""

from dataclasses import dataclass
from typing import Self

from paho.mqtt.properties import Properties

from edge_runtime.mqtt.topics import MAX_MESSAGE_BYTES

PUBLISH_HEADER_BYTES = 10
"""At most: the packet's type and length, the topic's length, the packet's id, and an empty list of properties."""


@dataclass(frozen=True)
class Limits:
    """The limits in an MQTT 5 CONNACK. The defaults stand for a broker that announces none."""

    in_flight: int = 65535
    packet_bytes: int = 2**28
    qos: int = 1
    retain: bool = True

    def narrowed(self, announced: Properties | None) -> Self:
        """These limits, and the announced ones."""
        return type(self)(
            in_flight=getattr(announced, "ReceiveMaximum", self.in_flight),
            packet_bytes=getattr(announced, "MaximumPacketSize", self.packet_bytes),
            qos=min(self.qos, getattr(announced, "MaximumQoS", 1)),
            retain=self.retain and bool(getattr(announced, "RetainAvailable", True)),
        )

    def room(self, topic: str) -> int:
        """The largest payload on `topic` that the broker and Beltsight's subscribers take, in bytes."""
        return min(MAX_MESSAGE_BYTES, self.packet_bytes - PUBLISH_HEADER_BYTES - len(topic.encode()))
