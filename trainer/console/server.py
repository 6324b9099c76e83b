"""Putting the console together, running it, and stopping it."""

import signal
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import uvicorn

from edge_runtime.errors import BeltsightError
from edge_runtime.updates.keys import load_private_key
from trainer.console.config import ConsoleConfig
from trainer.console.jobs import Jobs
from trainer.console.learning.frames import Frames
from trainer.console.learning.teacher import Teacher
from trainer.console.records.database import Database
from trainer.console.records.listener import Listener
from trainer.console.records.pruning import pruning
from trainer.console.setup.workshop import Workshop
from trainer.console.web.app import create_app
from trainer.console.web.parts import Parts

LAST_REQUESTS_S = 3


@contextmanager
def serve(config: ConsoleConfig) -> Iterator[str]:
    """Record and serve, on threads of their own, for the length of the block. Yields the page's URL."""
    if config.key:
        load_private_key(config.key)
    with (
        closing(Database(config.state_dir)) as database,
        Listener(config, database) as listener,
        Frames(config, database) as frames,
        pruning(database, config.keep_days, config.keep_objects),
        _listen(config) as listening,
        ThreadPoolExecutor(1) as pool,
    ):
        teacher = Teacher(config, database, frames, listener)
        threading.Thread(target=teacher.library.models, name="library").start()  # spares the first page the wait
        jobs, workshop = Jobs(), Workshop(config, database, teacher.folder)
        app = create_app(Parts(config, database, listener, frames, teacher, jobs, workshop))
        settings = uvicorn.Config(
            app, log_config=None, lifespan="off", ws="none", timeout_graceful_shutdown=LAST_REQUESTS_S
        )
        server = uvicorn.Server(settings)
        serving = pool.submit(server.run, [listening])
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(config.host, config.host)
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{listening.getsockname()[1]}"
        finally:
            server.should_exit = True
            jobs.cancel()
            workshop.jobs.cancel()
            serving.result()


def wait_for_signal() -> None:
    """Return on Ctrl+C or SIGTERM. For the main thread."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(0.5)


def _listen(config: ConsoleConfig) -> socket.socket:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        listening = socket.create_server((config.host, config.port), family=family)
    except OSError as error:
        raise BeltsightError(
            f"Cannot listen on {config.host}, port {config.port} ({error.strerror}). Give another --port or --host."
        ) from error
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listening
