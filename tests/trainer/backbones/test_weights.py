import socket

import huggingface_hub
import pytest

from edge_runtime.errors import BeltsightError
from tests.support.cloth import require_weights
from trainer.backbones import weights


@pytest.fixture
def silent_hub(monkeypatch):
    """A hub that takes connections and never answers, and an empty cache."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(huggingface_hub, "hf_hub_url", lambda *_: address)
        monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_: pytest.fail("the download was begun"))
        monkeypatch.setattr(weights, "ANSWER_TIMEOUT_S", 0.1)
        yield server


def test_a_silent_server_is_asked_once(silent_hub):
    with pytest.raises(BeltsightError, match=r"Timeout.*--weights FILE"):
        weights.MOBILENET.load()
    silent_hub.setblocking(False)
    silent_hub.accept()[0].close()
    with pytest.raises(BlockingIOError):
        silent_hub.accept()


def test_missing_weights_fail_in_ci(silent_hub, monkeypatch):
    monkeypatch.setenv("BELTSIGHT_REQUIRE_PROGRAMS", "1")
    with pytest.raises(pytest.fail.Exception, match="needs the weights"):
        require_weights(weights.MOBILENET)
