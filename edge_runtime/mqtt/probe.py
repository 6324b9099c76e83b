"""Asking a silent broker whether it speaks MQTT 5.

Some MQTT 3.1.1 brokers, amqtt among them, misread a full MQTT 5 CONNECT and wait for more bytes for ever. They do
answer one that has no properties, will or login.
"""

import socket

from edge_runtime.config.broker import BrokerConfig

TIMEOUT_S = 5
BARE_CONNECT = b"\x10\x0d\x00\x04MQTT\x05\x02\x00\x0a\x00\x00\x00"
UNACCEPTABLE_VERSION = b"\x20\x02\x00\x01"


def refuses_version_5(broker: BrokerConfig) -> bool:
    """True only if the broker says so."""
    context = broker.tls()
    try:
        with (
            socket.create_connection(broker.address, TIMEOUT_S) as plain,
            context.wrap_socket(plain, server_hostname=broker.address[0]) if context else plain as channel,
            channel.makefile("rb") as answer,
        ):
            channel.sendall(BARE_CONNECT)
            return answer.read(len(UNACCEPTABLE_VERSION)) == UNACCEPTABLE_VERSION
    except OSError:
        return False
