import pytest

from tests.support.mosquitto import Collector, Mosquitto


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as mosquitto:
        yield mosquitto


@pytest.fixture
def collector(broker):
    with Collector(broker.config, session_name="collector") as subscriber:
        yield subscriber
