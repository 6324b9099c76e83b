"""Against pymodbus's own server."""

import asyncio
import threading

import pytest
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from edge_runtime.config.station import RejectConfig
from edge_runtime.reject import modbus
from edge_runtime.reject.modbus import ModbusCoils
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
def server(monkeypatch):
    monkeypatch.setattr(modbus, "TIMEOUT_S", 2)
    device = Server()
    device.start()
    yield device
    device.stop()


def test_a_bad_address_and_a_dead_server_are_failures_and_the_link_mends(server):
    coils = ModbusCoils(RejectConfig(host="127.0.0.1", port=server.port))
    assert (coils.write(2, [True]), coils.read(2, 1), coils.read(3, 1)) == (True, [True], [False])
    assert (coils.write(4, [True, False, True]), coils.read(4, 3)) == (True, [True, False, True])
    assert (coils.write(60_000, [True]), coils.read(60_000, 1)) == (False, None)
    server.stop()
    assert (coils.write(2, [False]), coils.read(2, 1)) == (False, None)
    server.start()
    assert coils.read(2, 1) == [False]
    coils.close()


def test_a_late_answer_is_not_taken_for_the_next_one(monkeypatch):
    with Plc() as plc:
        coils = ModbusCoils(RejectConfig(**plc.settings))
        plc.delay_s, plc.coils[1] = 1, True
        assert coils.read(1, 1) is None
        plc.delay_s = 0
        monkeypatch.setattr(modbus, "TIMEOUT_S", 30)
        assert coils.read(2, 1) == [False]
        coils.close()
