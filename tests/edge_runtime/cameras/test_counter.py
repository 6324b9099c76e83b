import pytest

from edge_runtime.belt.odometer import Count, Fix
from edge_runtime.belt.odometers import odometer_for
from edge_runtime.cameras.counter import CounterReader
from edge_runtime.config.camera import CameraConfig
from edge_runtime.config.counter import CounterConfig
from tests.edge_runtime.reject.test_station import SteadyCamera
from tests.support.plc import Plc
from tests.support.servers import wait_until
from tests.support.stations import running, station_config

BELT = {"mm_per_pixel": 2, "speed_m_per_min": 12}


@pytest.mark.parametrize(
    ("settings", "value"), [({}, 1), ({"bits": 32}, 65538), ({"bits": 32, "low_word_first": True}, 131073)]
)
def test_the_register_is_read(settings, value):
    with Plc() as plc:
        plc.registers.update({4: 1, 5: 2})
        reader = CounterReader(CounterConfig(**plc.settings, address=4, mm_per_count=1, **settings))
        reader.start()
        assert wait_until(reader.take)[0].value == value
        reader.stop()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_wrap_is_travel_and_a_reset_is_doubt(sign):
    counter = {"host": "plc", "address": 0, "mm_per_count": sign / 10}
    odometer, steps = odometer_for(CameraConfig(source="usb:0", counter=counter, **BELT), Fix(0, 0)), []
    for number, value in enumerate([65400, 65500, 64, 64, 30000, 30100]):
        odometer.note_counts([Count(number / 10, sign * value % 2**16)])
        steps += odometer.observe(number / 10)
    assert steps == pytest.approx([0, 0, 10, 0, 20, 0, 20, 0, 40, 20, 50, 0])


def test_a_station_with_no_gate_stops_the_line_and_says_when_its_counter_is_out(tmp_path, broker, collector):
    camera = SteadyCamera()
    with Plc() as plc:
        counter = plc.settings | {"address": 0, "mm_per_count": 1}
        settings = BELT | {"counter": counter, "rules": [{"min_size_mm": 10, "action": "stop"}]}
        with running(
            station_config(tmp_path, broker.url, settings, reject=plc.settings | {"stop_coil": 7}), top=camera
        ):
            collector.wait_for("top/status", state="ok")
            camera.spot = True
            assert collector.wait_for("defect")[0]["action"] == "stop"
            wait_until(lambda: [on for _, on in plc.changes(7)] == [True, False])
            plc.delay_s = 1
            wait_until(lambda: any("counter" in each.get("detail", "") for each in collector.all("top/status")))
