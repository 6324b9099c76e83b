"""An MQTT broker inside this process, on loopback. It is for the demo: it keeps nothing for absent subscribers."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from amqtt.broker import Broker
from amqtt.session import Session
from paho.mqtt.client import topic_matches_sub

HOST = "127.0.0.1"
REFUSED = 0x80
"""MQTT's answer to a subscription that is not granted."""


class _Broker(Broker):
    """A broker that keeps the retained messages itself, and sends them at QoS 0 to whoever subscribes.

    amqtt would offer a new client those of everyone's subscriptions, and drop it if another subscribes meanwhile. It
    would also answer a client no further until that client had acknowledged them.
    """

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__(settings)
        self.kept: dict[str, bytes] = {}

    async def retain_message(
        self,
        source_session: Session | None,
        topic_name: str | None,
        data: bytes | bytearray | None,
        qos: int | None = None,
    ) -> None:
        if topic_name and data:
            self.kept[topic_name] = bytes(data)
        elif topic_name:
            self.kept.pop(topic_name, None)

    async def add_subscription(self, subscription: tuple[str, int], session: Session) -> int:
        granted = await super().add_subscription(subscription, session)
        if granted != REFUSED and session.client_id:
            _, client = self.sessions[session.client_id]
            for topic, data in list(self.kept.items()):
                if topic_matches_sub(subscription[0], topic):
                    await client.mqtt_publish(topic, data, 0, retain=True)
        return granted


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Yields the broker's URL."""
    with socket.create_server((HOST, 0)) as probe:
        address = f"{HOST}:{probe.getsockname()[1]}"
    settings = {
        "listeners": {"default": {"type": "tcp", "bind": address}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    started, stop = threading.Event(), threading.Event()

    async def serve() -> None:
        # amqtt prints a traceback for each message that a client left behind when it disconnected.
        asyncio.get_running_loop().set_exception_handler(lambda *_: None)
        broker = _Broker(settings)
        await broker.start()
        started.set()
        await asyncio.to_thread(stop.wait)
        await broker.shutdown()

    with ThreadPoolExecutor(1) as pool:
        serving = pool.submit(asyncio.run, serve())
        serving.add_done_callback(lambda _: started.set())
        try:
            started.wait()
            if serving.done():
                serving.result()  # raises what kept it from starting
            yield f"mqtt://{address}"
        finally:
            stop.set()
