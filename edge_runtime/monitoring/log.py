"""The log of the commands that run until they are stopped."""

import logging

from edge_runtime.events.lines import printable


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def log_to_stderr(level: int) -> None:
    """Send this package's log to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s  %(message)s", "%H:%M:%S"))
    logger = logging.getLogger("edge_runtime")
    logger.handlers = [handler]
    logger.setLevel(level)
