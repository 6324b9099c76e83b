"""Telling a supervisor that the station is ready, and still alive."""

import os
import socket
import time
from contextlib import suppress
from pathlib import Path

INTERVAL_S = 1.0


class Liveness:
    """Feeds systemd's watchdog, and touches the file `alive` in the state folder for a container's probe."""

    def __init__(self, state_folder: Path) -> None:
        self._file = state_folder / "alive"
        self._due_s = 0.0

    def show(self) -> None:
        """Say so, at most once a second."""
        if time.monotonic() >= self._due_s:
            self._due_s = time.monotonic() + INTERVAL_S
            notify("WATCHDOG=1")
            with suppress(OSError):
                self._file.touch()


def notify(message: str) -> None:
    """Send `READY=1`, `WATCHDOG=1` or `STOPPING=1`. Outside systemd, do nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            channel.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)
