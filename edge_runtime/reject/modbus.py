"""Coils on a Modbus TCP device."""

import logging
import socket
import struct
from collections.abc import Callable
from typing import Any

from edge_runtime.config.station import RejectConfig
from edge_runtime.errors import BeltsightError

TIMEOUT_S = 0.25


class ModbusCoils:
    """Each request is tried once: a repeat would come too late for its product. Methods return their success."""

    def __init__(self, config: RejectConfig) -> None:
        try:
            from pymodbus.client import ModbusTcpClient
            from pymodbus.exceptions import ModbusException
        except ImportError as error:
            raise BeltsightError("[reject] needs pymodbus: pip install 'beltsight[modbus]'.") from error
        logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # the gate reports each outage once
        self._failures = (ModbusException, OSError)
        self._device_id = config.device_id
        self._client: Any = ModbusTcpClient(config.host, port=config.port, timeout=TIMEOUT_S, retries=0)

    def probe(self, coil: int) -> bool:
        """Connect if need be, and see that the coil exists."""
        return self._ask(lambda: self._client.read_coils(coil, device_id=self._device_id))

    def write(self, coil: int, on: bool) -> bool:
        """Switch a coil."""
        return self._ask(lambda: self._client.write_coil(coil, on, device_id=self._device_id))

    def close(self) -> None:
        """Disconnect."""
        self._client.close()

    def _ask(self, request: Callable[[], Any]) -> bool:
        try:
            if not self._client.connect():
                return False
            # Closing must discard what is unsent. Otherwise TCP would deliver a stale pulse when the network is back.
            self._client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return not request().isError()
        except self._failures:
            self.close()  # or a late answer would be taken for the next request's
            return False
