"""A loopback mock of the rules that other brokers have and Mosquitto has not. It stands in front of a Mosquitto."""

import socket
import threading
import time
from contextlib import suppress

from edge_runtime.config.broker import BrokerConfig

PUBLISH, PUBACK, SUBSCRIBE = 3, 4, 8
ACKNOWLEDGE_AFTER_S = 0.002


def packets(connection):
    """Each packet's first byte, its body, and the whole of it."""
    with suppress(OSError, IndexError), connection.makefile("rb") as stream:
        while head := stream.read(2):
            while head[-1] & 128:
                head += bytes([stream.read(1)[0]])
            body = stream.read(sum((byte & 127) << 7 * index for index, byte in enumerate(head[1:])))
            yield head[0], body, head + body


class StrictBroker:
    """Hangs up on a client that has over `receive_maximum` messages in flight, as HiveMQ does, or that publishes what
    `hangs_up_on(topic, packet)` picks. Like AWS IoT, it sends no retained messages to wildcard subscriptions.
    """

    def __init__(self, mosquitto, receive_maximum=65535, hangs_up_on=lambda topic, packet: False):
        self.hangs_up_on, self.hang_ups, self.most_in_flight = hangs_up_on, 0, 0
        self._port, self._receive_maximum = mosquitto.port, receive_maximum
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        self.config = BrokerConfig(url=self.url)

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_exception):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._server.accept()[0]], daemon=True).start()

    def _serve(self, client):
        in_flight, filters = [], []
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._port)) as broker:
            for end in (client, broker):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._answer, args=[broker, client, in_flight, filters], daemon=True).start()
            for first, body, packet in packets(client):
                if first >> 4 == SUBSCRIBE:
                    filters.append(body)
                if first >> 4 == PUBLISH:
                    in_flight += [None] * bool(first & 6)
                    self.most_in_flight = max(self.most_in_flight, len(in_flight))
                    if len(in_flight) > self._receive_maximum or self.hangs_up_on(topic_of(body), packet):
                        self.hang_ups += 1
                        break
                broker.sendall(packet)
            broker.shutdown(socket.SHUT_WR)

    def _answer(self, broker, client, in_flight, filters):
        with suppress(OSError):
            for first, body, packet in packets(broker):
                if first >> 4 == PUBACK:
                    time.sleep(ACKNOWLEDGE_AFTER_S)  # so that a careless client gets ahead
                    in_flight.pop()
                retained = first >> 4 == PUBLISH and first & 1
                if not retained or any(topic_of(body).encode() in each for each in filters):
                    client.sendall(packet)
            client.shutdown(socket.SHUT_RDWR)


def topic_of(body):
    return body[2 : 2 + int.from_bytes(body[:2])].decode()
