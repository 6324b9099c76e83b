"""Coils and registers on a Modbus TCP device."""

import asyncio
import logging
import socket
import struct
from collections.abc import Awaitable, Callable
from typing import Any

from edge_runtime.config.modbus import ModbusConfig
from edge_runtime.errors import BeltsightError

TIMEOUT_S = 0.25


class ModbusDevice:
    """Each request is tried once, since what the coil should be may change. For one thread.

    It uses pymodbus's asyncio client, because only that one shows its socket.
    """

    def __init__(self, config: ModbusConfig, timeout_s: float = TIMEOUT_S) -> None:
        try:
            from pymodbus.client import AsyncModbusTcpClient
            from pymodbus.exceptions import ModbusException
        except ImportError as error:
            raise BeltsightError(
                "[reject], [recipe_register] and counter need pymodbus: pip install 'beltsight[modbus]'."
            ) from error
        logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # the station reports each outage once
        self.timeout_s = timeout_s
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

    def read_registers(self, first: int, count: int, *, inputs: bool = False) -> list[int] | None:
        """The values of consecutive holding registers, or input registers; None if the device does not give them."""

        def request() -> Awaitable[Any]:
            read = self._client.read_input_registers if inputs else self._client.read_holding_registers
            return read(first, count=count, device_id=self._config.device_id)

        answer = self._runner.run(self._ask(request))
        return answer.registers if answer and len(answer.registers) == count else None

    def write(self, first: int, values: list[bool]) -> bool:
        """Switch consecutive coils in one request. Returns whether the device confirmed it."""

        def request() -> Awaitable[Any]:
            if len(values) == 1:
                return self._client.write_coil(first, values[0], device_id=self._config.device_id)
            return self._client.write_coils(first, list(values), device_id=self._config.device_id)

        return bool(self._runner.run(self._ask(request)))

    def write_register(self, address: int, value: int) -> bool:
        """Set one holding register. Returns whether the device confirmed it."""
        device_id = self._config.device_id
        answer = self._runner.run(self._ask(lambda: self._client.write_register(address, value, device_id=device_id)))
        return bool(answer)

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
        self._client = self._client_type(host, port=port, timeout=self.timeout_s, retries=0, reconnect_delay=0)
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
