"""Starting test servers on loopback, and waiting for things to happen."""

import socket
import subprocess
import time

PATIENCE_S = 60
"""Generous, so that a busy machine slows a test down and does not fail it."""


def wait_until(condition, timeout_s=PATIENCE_S):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while True:
        busy_s = time.thread_time()
        if value := condition():
            return value
        assert time.monotonic() < deadline, f"still not true after {timeout_s} s"
        time.sleep(0.01 + 5 * (time.thread_time() - busy_s))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process:
    """A program whose output goes to a file, and which is killed at the end of a `with` block."""

    def __init__(self, command, log, port=None, **options):
        self.command, self.log, self.port, self._options = [str(part) for part in command], log, port, options
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_exception):
        self.kill()

    def start(self):
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **self._options
            )
        if self.port:
            wait_until(lambda: is_listening(self.port) or self.process.poll() is not None)
            assert self.process.poll() is None, self.output
        return self

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE_S)

    def kill(self):
        self.process.kill()
        self.process.wait(PATIENCE_S)

    def signal(self, number):
        self.process.send_signal(number)

    @property
    def output(self):
        return self.log.read_text(errors="replace")
