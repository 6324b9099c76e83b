"""Against pymodbus's own server."""

import asyncio
import threading
import time

import numpy as np
import pytest
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from edge_runtime.config.station import RejectConfig
from edge_runtime.reject import modbus
from edge_runtime.reject.modbus import ModbusCoils
from tests.support.servers import free_port, wait_until
from tests.support.spot_model import spot_frame
from tests.support.stations import SPOT, HandFedCamera, running, station_config

WRITE_SINGLE_COIL = 5


class Plc:
    def __init__(self):
        self.port, self.writes = free_port(), []
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def start(self):
        asyncio.run_coroutine_threadsafe(self._serve(), self._loop).result()

    def stop(self):
        asyncio.run_coroutine_threadsafe(self._server.shutdown(), self._loop).result()

    async def _serve(self):
        device = SimDevice(1, simdata=[SimData(0, count=16, values=0, datatype=DataType.REGISTERS)])
        self._server = ModbusTcpServer(device, address=("127.0.0.1", self.port), trace_pdu=self._trace)
        await self._server.serve_forever(background=True)

    def _trace(self, sending, pdu):
        if not sending and pdu.function_code == WRITE_SINGLE_COIL:
            self.writes.append((pdu.address, pdu.bits[0], time.monotonic()))
        return pdu


@pytest.fixture
def plc(monkeypatch):
    monkeypatch.setattr(modbus, "TIMEOUT_S", 30)
    device = Plc()
    device.start()
    yield device
    device.stop()


def test_a_bad_address_and_a_dead_server_are_failures_and_the_link_mends(plc):
    coils = ModbusCoils(RejectConfig(host="127.0.0.1", port=plc.port))
    assert coils.write(2, True)
    assert not coils.write(60_000, True)
    assert not coils.probe(60_000)
    plc.stop()
    assert not coils.write(2, False)
    plc.start()
    assert coils.probe(2)
    coils.close()


def test_a_station_rejects_defects_and_what_it_could_not_inspect(tmp_path, broker, collector, plc):
    camera = HandFedCamera()
    belt = {"speed_m_per_min": 60, "gate_distance_mm": 300, "silence_s": 600}
    reject = {"host": "127.0.0.1", "port": plc.port, "coil": 5, "tolerance_ms": 60_000, "pulse_ms": 20}
    with running(station_config(tmp_path, broker.url, belt, reject=reject), top=camera):
        wait_until(lambda: plc.writes)
        shown_s = time.monotonic()
        camera.show(spot_frame())
        camera.show(spot_frame(SPOT))
        wait_until(lambda: len(plc.writes) == 3)
        camera.show(np.zeros((64, 64), np.uint8))
        collector.wait_for("stats", reject={"connected": True, "sent": 2, "late": 0, "failed": 0})
    assert [write[:2] for write in plc.writes] == [(5, False), (5, True), (5, False), (5, True), (5, False)]
    assert plc.writes[1][2] >= shown_s + 0.3
