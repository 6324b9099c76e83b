"""An MQTT broker inside this process, on loopback. It is for the demo: it keeps nothing for absent subscribers."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from amqtt.broker import Broker
from amqtt.session import Session

HOST = "127.0.0.1"


class _Broker(Broker):
    """Mends two habits of amqtt's with retained messages.

    It offers a new client those of everyone's subscriptions, and drops it if another subscribes meanwhile. And it
    answers a client no further until it has acknowledged them, so they go at QoS 0.
    """

    async def _publish_retained_messages_for_subscription(
        self, subscription: tuple[str, int], session: Session
    ) -> None:
        if any(subscriber is session for subscriber, _ in self._subscriptions.get(subscription[0], ())):
            await super()._publish_retained_messages_for_subscription((subscription[0], 0), session)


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
