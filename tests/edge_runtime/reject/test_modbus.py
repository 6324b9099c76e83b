"""Against pymodbus's own server."""

import asyncio
import threading

import pytest
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from edge_runtime.config.station import RejectConfig
from edge_runtime.reject.modbus import ModbusDevice
from tests.support.plc import Plc
from tests.support.servers import free_port


class Server:
    def __init__(self):
        self.port = free_port()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def start(self):
        asyncio.run_coroutine_threadsafe(self._serve(), self._loop).result()

    def stop(self):
        asyncio.run_coroutine_threadsafe(self._server.shutdown(), self._loop).result()

    async def _serve(self):
        device = SimDevice(1, simdata=[SimData(0, count=16, values=0, datatype=DataType.REGISTERS)])
        self._server = ModbusTcpServer(device, address=("127.0.0.1", self.port))
        await self._server.serve_forever(background=True)


@pytest.fixture
def server():
    device = Server()
    device.start()
    yield device
    device.stop()


def test_a_bad_address_and_a_dead_server_are_failures_and_the_link_mends(server):
    coils = ModbusDevice(RejectConfig(host="127.0.0.1", port=server.port), timeout_s=2)
    assert (coils.write(2, [True]), coils.read(2, 1), coils.read(3, 1)) == (True, [True], [False])
    assert (coils.write(4, [True, False, True]), coils.read(4, 3)) == (True, [True, False, True])
    assert (coils.write(60_000, [True]), coils.read(60_000, 1)) == (False, None)
    server.stop()
    assert (coils.write(2, [False]), coils.read(2, 1)) == (False, None)
    server.start()
    assert coils.read(2, 1) == [False]
    coils.close()


def test_a_register_is_written_and_read(server):
    device = ModbusDevice(RejectConfig(host="127.0.0.1", port=server.port), timeout_s=2)
    assert (device.write_register(3, 65535), device.read_registers(2, 2)) == (True, [0, 65535])
    assert (device.write_register(60_000, 1), device.read_registers(60_000, 1)) == (False, None)
    device.close()


def test_a_late_answer_is_not_taken_for_the_next_one():
    with Plc() as plc:
        coils = ModbusDevice(RejectConfig(**plc.settings))
        plc.delay_s, plc.coils[1] = 1, True
        assert coils.read(1, 1) is None
        plc.delay_s = 0
        coils.timeout_s = 30
        assert coils.read(2, 1) == [False]
        coils.close()
