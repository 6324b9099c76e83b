"""A real Mosquitto on loopback, and a subscriber that collects what arrives.

with Mosquitto(tmp_path) as broker, Collector(broker.config) as collector:
    ...
    defects = collector.wait_for("defect", count=3)
"""

import getpass
import json
import threading

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.mqtt.subscriber import Subscriber
from tests.support.programs import require_program
from tests.support.servers import Process, free_port, wait_until

INSTALL = "apt-get install mosquitto mosquitto-clients"


class Mosquitto(Process):
    """Open to all, and keeping its queues over `stop` and `start`.

    `acl` is the text of an ACL file, and `limits` are more lines for the configuration.
    """

    def __init__(self, folder, acl=None, settings=None, port=None, limits=""):
        program = require_program("mosquitto", INSTALL)
        port = port or free_port()
        self.folder = folder / "mosquitto"
        self.folder.mkdir(exist_ok=True)
        self.acl_file = self.folder / "acl"
        settings = settings or (
            f"listener {port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\nmax_queued_messages 1000000\n"
            f"persistence true\npersistence_location {self.folder}/\n"
        )
        if acl is not None:
            self.acl_file.write_text(acl)
            settings += f"acl_file {self.acl_file}\n"
        (self.folder / "conf").write_text(f"user {getpass.getuser()}\n{settings}{limits}\n")
        super().__init__([program, "-c", self.folder / "conf"], self.folder / "log", port)
        self.url = f"mqtt://127.0.0.1:{port}"
        self.config = BrokerConfig(url=self.url)


class Collector:
    """Keeps every message. A `kind` is the end of a topic, such as "defect" or "top/status"."""

    def __init__(self, broker, filters=("beltsight/#",), session_name=None):
        self.subscriber = Subscriber(broker, filters, session_name)
        self.received = []
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._collect, daemon=True)

    def __enter__(self):
        self.subscriber.__enter__()
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._done.set()
        self._thread.join()
        self.subscriber.__exit__(*exception)

    def all(self, kind):
        """The payloads so far: JSON objects parsed, and anything else as text."""
        return [payload for topic, payload in list(self.received) if topic.endswith(f"/{kind}")]

    def wait_for(self, kind, count=1, **fields):
        """The payloads that have these fields, once there are `count` of them."""

        def found():
            matches = [each for each in self.all(kind) if all(each.get(key) == fields[key] for key in fields)]
            return matches if len(matches) >= count else None

        return wait_until(found)

    def wait_for_status(self, station, state):
        wait_until(lambda: self.all(f"{station}/status")[-1:] == [state])

    def _collect(self):
        while not self._done.is_set():
            for message in self.subscriber.messages(timeout_s=0.05):
                try:
                    payload = json.loads(message.payload)
                except ValueError:
                    payload = message.payload.decode(errors="replace")
                self.received.append((message.topic, payload))
