import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import pytest
from hypothesis import settings

from tests.support.mosquitto import Collector, Mosquitto
from trainer.demo.cloth import save_cloth_photos
from trainer.demo.lumps import save_training_set
from trainer.workflows.train import Settings, train

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as mosquitto:
        yield mosquitto


@pytest.fixture
def collector(broker):
    with Collector(broker.config, session_name="collector") as subscriber:
        yield subscriber


@pytest.fixture(scope="session")
def cloth_photos(tmp_path_factory):
    """Simulated cloth with holes and stains. Broken yarns are kept back, as the type that was never taught."""
    return save_cloth_photos(tmp_path_factory.mktemp("cloth"), {"good": 24, "hole": 4, "stain": 4})


@pytest.fixture(scope="session")
def cloth_model(cloth_photos, tmp_path_factory):
    """The path of a `texture` model of `cloth_photos`. Tests share it, so they leave it as it is."""
    path = tmp_path_factory.mktemp("model") / "cloth.onnx"
    train(cloth_photos, path, Settings(descriptor="texture"))
    return path


@pytest.fixture(scope="session")
def lump_photos(tmp_path_factory):
    """Class folders of simulated coal and gangue, and frames of their empty belt."""
    return save_training_set(tmp_path_factory.mktemp("lumps"), {"coal": 20, "gangue": 20})


@pytest.fixture(scope="session")
def lump_model(lump_photos, tmp_path_factory):
    """The path of a `texture` model of `lump_photos`, whose good class is coal. Tests leave it as it is."""
    path, (photos, empty) = tmp_path_factory.mktemp("model") / "lumps.onnx", lump_photos
    train(photos, path, Settings(descriptor="texture", good="coal", belt=empty))
    return path
