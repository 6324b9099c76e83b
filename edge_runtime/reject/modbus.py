"""Coils on a Modbus TCP device."""

import asyncio
import logging
import socket
import struct
from collections.abc import Awaitable, Callable
from typing import Any

from edge_runtime.config.station import RejectConfig
from edge_runtime.errors import BeltsightError

TIMEOUT_S = 0.25


class ModbusCoils:
    """Each request is tried once, since what the coil should be may change. For one thread.

    It uses pymodbus's asyncio client, because only that one shows its socket.
    """

    def __init__(self, config: RejectConfig) -> None:
        try:
            from pymodbus.client import AsyncModbusTcpClient
            from pymodbus.exceptions import ModbusException
        except ImportError as error:
            raise BeltsightError("[reject] needs pymodbus: pip install 'beltsight[modbus]'.") from error
        logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # the gate reports each outage once
        self._failures = (ModbusException, OSError)
        self._config = config
        self._client_type = AsyncModbusTcpClient
        self._client: Any = None
        self._runner = asyncio.Runner()

    def read(self, first: int, count: int) -> list[bool] | None:
        """The values of consecutive coils, or None if the device does not give them."""
        device_id = self._config.device_id
        answer = self._runner.run(self._ask(lambda: self._client.read_coils(first, count=count, device_id=device_id)))
        return answer.bits[:count] if answer and len(answer.bits) >= count else None

    def write(self, first: int, values: list[bool]) -> bool:
        """Switch consecutive coils in one request. Returns whether the device confirmed it."""

        def request() -> Awaitable[Any]:
            if len(values) == 1:
                return self._client.write_coil(first, values[0], device_id=self._config.device_id)
            return self._client.write_coils(first, list(values), device_id=self._config.device_id)

        return bool(self._runner.run(self._ask(request)))

    def close(self) -> None:
        """Disconnect for good."""
        self._runner.run(self._disconnect())
        self._runner.close()

    async def _ask(self, request: Callable[[], Awaitable[Any]]) -> Any:
        try:
            if not (self._client and self._client.connected):
                await self._connect()
            answer = await request()
        except self._failures:
            await self._disconnect()  # or a late answer would be taken for the next request's
            return None
        return None if answer.isError() else answer

    async def _connect(self) -> None:
        host, port = self._config.host, self._config.port
        self._client = self._client_type(host, port=port, timeout=TIMEOUT_S, retries=0, reconnect_delay=0)
        if not await self._client.connect() or not self._client.connected:
            raise ConnectionError
        # Closing must discard what is unsent. Otherwise TCP would deliver a stale request when the network is back.
        connection = self._client.ctx.transport.get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    async def _disconnect(self) -> None:
        if self._client:
            self._client.close()
            self._client = None
            await asyncio.sleep(0)  # asyncio closes the socket on its next turn
