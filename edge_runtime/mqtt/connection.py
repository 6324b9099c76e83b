"""Staying connected."""

import logging
import random
import threading
from collections.abc import Callable

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.errors import BeltsightError
from edge_runtime.mqtt.limits import Limits
from edge_runtime.mqtt.session import Client, Session, WillRefusedError, WrongProtocolError

FIRST_RETRY_S = 0.1
LONGEST_RETRY_S = 3.0

log = logging.getLogger(__name__)


def connect(broker: BrokerConfig, client: Client) -> Session:
    """Open a session in the newest protocol that the settings and the broker allow. Raises BrokerError."""
    version_5, limits = broker.protocol != "3.1.1", Limits()
    while True:
        try:
            return Session(broker, client, version_5=version_5, limits=limits)
        except WillRefusedError as error:
            limits = error.limits
        except WrongProtocolError:
            if broker.protocol != "auto" or not version_5:
                raise
            version_5 = False


class Connection:
    """Opens a new session whenever the last one ends. `on_connect` and `on_drop` are called with each."""

    def __init__(
        self,
        broker: BrokerConfig,
        client: Client,
        on_connect: Callable[[Session], object] = lambda _session: None,
        on_drop: Callable[[Session], object] = lambda _session: None,
    ) -> None:
        self.client = client
        """Who connects next."""
        self.problem: BeltsightError | None = None
        """Why the last attempt failed."""
        self._broker = broker
        self._on_connect = on_connect
        self._on_drop = on_drop
        self._session: Session | None = None
        self._closed = threading.Event()

    @property
    def session(self) -> Session | None:
        """The open session, if there is one."""
        session = self._session
        return None if session is None or session.ended.is_set() else session

    def start(self, first: Session | None = None) -> None:
        """Connect in the background, or carry on from a session that is already open."""
        self._session = first
        threading.Thread(target=self._stay_connected, name="mqtt", daemon=True).start()

    def close(self, timeout_s: float) -> None:
        """Disconnect, waiting no longer than `timeout_s` for what is still to be written."""
        self._closed.set()
        if session := self.session:
            session.close()
            session.ended.wait(timeout_s)

    def _stay_connected(self) -> None:
        delay_s = FIRST_RETRY_S
        while not self._closed.is_set():
            try:
                session = self._session = self.session or connect(self._broker, self.client)
            except BeltsightError as error:
                if str(error) != str(self.problem):
                    log.warning("%s Trying again.", error)
                self.problem = error
                delay_s = min(delay_s * 2, LONGEST_RETRY_S)
            else:
                self.problem, delay_s = None, FIRST_RETRY_S
                self._serve(session)
            self._closed.wait(delay_s * random.uniform(0.5, 1))  # jitter: a mill's stations all lose the broker at once

    def _serve(self, session: Session) -> None:
        if self._closed.is_set():
            session.close()
            return
        log.info("Connected to %s with MQTT %s.", self._broker.url, "5" if session.version_5 else "3.1.1")
        self._on_connect(session)
        session.ended.wait()
        if not self._closed.is_set():
            log.warning("Lost the connection to %s. Trying again.", self._broker.url)
            self._on_drop(session)
