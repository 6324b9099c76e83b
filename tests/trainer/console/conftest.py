from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from edge_runtime.model.inspector import Inspector
from edge_runtime.mqtt.subscriber import Subscriber
from edge_runtime.updates.keys import generate_keys
from tests.support.browser import chromium, watched_page
from tests.support.stations import HandFedCamera, running, station_config, write_model
from tests.trainer.console.rig import PATIENT_CAMERA, Script, open_console
from trainer.console.records.database import Database


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "console")) as opened:
        yield opened


@pytest.fixture
def script():
    return Script()


@pytest.fixture
def publish(broker):
    def send(messages):
        with Subscriber(broker.config, []) as sender:
            for message in messages:
                sender.send(*message)

    return send


@pytest.fixture
def console(broker, tmp_path):
    """It looks for models in the empty folder `shelf`."""
    (tmp_path / "shelf").mkdir()
    with open_console(broker.config, tmp_path, models=[tmp_path / "shelf"]) as client:
        yield client


@pytest.fixture
def belt(broker, console, tmp_path):
    """The camera of a real station with the spot model. Each frame shows the next 640 mm of belt."""
    camera = HandFedCamera()
    config = station_config(tmp_path, broker.url, PATIENT_CAMERA | {"mm_per_pixel": 10, "mm_per_frame": 640})
    with running(config, top=camera):
        console.wait_for_station()
        yield camera


@pytest.fixture
def open_loom(broker, tmp_path):
    """Starts a real station whose camera `top` runs a model, and a console that can teach it and push.

    A second camera, `under`, runs another model, which a push must leave alone.
    """

    def start(model):
        key, camera = tmp_path / "test.key", HandFedCamera()
        spot = PATIENT_CAMERA | {"source": "usb:1", "model": write_model(tmp_path)}
        cameras = {"top": spot | {"source": "usb:0", "model": model, "samples_per_minute": 0}, "under": spot}
        config = station_config(tmp_path, broker.url, cameras=cameras, updates={"public_keys": [generate_keys(key)]})
        client = stack.enter_context(open_console(broker.config, tmp_path, models=[model.parent], key=key))
        stack.enter_context(running(config, top=camera, under=HandFedCamera()))
        client.wait_for_station()
        return SimpleNamespace(console=client, show=camera.show, model=Inspector(model).model_id, key=key)

    with ExitStack() as stack:
        yield start


@pytest.fixture
def loom(open_loom, cloth_model):
    return open_loom(cloth_model)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    with watched_page(browser) as opened:
        yield opened
