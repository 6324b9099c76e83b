"""Sending a model or a frame in parts that the broker takes."""

import time
from collections.abc import Callable

from edge_runtime.mqtt.parts import PartHeader, write_part
from edge_runtime.mqtt.session import BrokerError, DeniedError, Session, TooLargeError

LARGEST_SLICE_BYTES = 2**19
CAUTIOUS_SLICE_BYTES = 2**15
"""For MQTT 3.1.1, on which a broker cannot announce its limit."""
SMALLEST_SLICE_BYTES = 2**8
USUAL_QUEUE_LENGTH = 1000
"""How many messages brokers keep for a slow subscriber, unless told otherwise."""
RECONNECT_S = 10
POLL_S = 0.02


class Transfer:
    """Sends one part at a time, so that events never queue behind a whole frame. For one thread.

    A part that the broker refuses, or hangs up on, goes again in smaller parts. Slices are powers of two, so the
    smaller ones end where the larger one did, and it does no harm if that one arrived after all.
    """

    def __init__(self, current_session: Callable[[], Session | None]) -> None:
        self._current_session = current_session
        self._ceiling_bytes = LARGEST_SLICE_BYTES

    def send(self, topic: str, header: PartHeader, content: bytes) -> None:
        """Return once the broker has all parts. There is always one, even for no content. Raises BrokerError."""
        header_bytes, offset = len(write_part(header, len(content), b"")), 0
        while True:
            session = self._await_session(topic)
            size = self._slice_bytes(session, session.limits.room(topic) - header_bytes, len(content))
            piece = content[offset : offset + size]
            try:
                session.send(topic, write_part(header, offset, piece))
            except BrokerError as error:
                if isinstance(error, DeniedError | TooLargeError) or len(piece) <= SMALLEST_SLICE_BYTES:
                    self._ceiling_bytes = LARGEST_SLICE_BYTES
                    raise
                self._ceiling_bytes = max(SMALLEST_SLICE_BYTES, len(piece) // 4)
                continue
            offset += size
            if offset >= len(content):
                return

    def _slice_bytes(self, session: Session, room_bytes: int, content_bytes: int) -> int:
        cautious = max(CAUTIOUS_SLICE_BYTES, 2 * content_bytes // USUAL_QUEUE_LENGTH)
        size = min(self._ceiling_bytes, room_bytes, LARGEST_SLICE_BYTES if session.version_5 else cautious)
        return 1 << (max(size, 1).bit_length() - 1)

    def _await_session(self, topic: str) -> Session:
        deadline_s = time.monotonic() + RECONNECT_S
        while (session := self._current_session()) is None:
            if time.monotonic() > deadline_s:
                raise BrokerError(f"The connection to the broker dropped during a transfer on {topic}. Try again.")
            time.sleep(POLL_S)
        return session
