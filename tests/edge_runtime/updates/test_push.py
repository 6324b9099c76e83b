import itertools
import subprocess
import time

import onnx
import pytest
from click.testing import CliRunner

from edge_runtime import Inspector
from edge_runtime.cameras.capture import just_arrived
from edge_runtime.commands import main
from edge_runtime.errors import BeltsightError
from edge_runtime.updates.keys import generate_keys, load_private_key, load_public_key
from edge_runtime.updates.push import UpdateError, push_model
from tests.support.programs import BELTSIGHT
from tests.support.servers import wait_until
from tests.support.spot_model import spot_frame, spot_model
from tests.support.stations import SPOT, HandFedCamera, command, running, station_config, write_model


def beltsight(*arguments):
    return subprocess.run([*BELTSIGHT, *map(str, arguments)], capture_output=True, text=True, check=True).stdout


def defects_for_ever():
    for seed in itertools.count():
        time.sleep(0.01)
        yield just_arrived(spot_frame(SPOT, seed=seed), 0)


def test_push_and_rollback_swap_models_without_losing_a_frame(tmp_path, broker, collector):
    large = onnx.load_from_string(spot_model(label="new"))
    large.doc_string = "x" * 3_000_000
    onnx.save(large, tmp_path / "new.onnx")
    beltsight("keygen", tmp_path / "line.key")
    config = station_config(tmp_path, broker.url, {"silence_s": 600}, updates={"public_keys": [tmp_path / "line.pub"]})
    old, new = (Inspector(tmp_path / name).model_id for name in ("model.onnx", "new.onnx"))
    target = ["--broker", broker.url, "--station", "line", "--key", tmp_path / "line.key"]

    with running(config, top=defects_for_ever):
        collector.wait_for("defect")
        assert beltsight("push", tmp_path / "new.onnx", *target) == f"Camera top now uses model {new}.\n"
        collector.wait_for("defect", model=new, labels=["new"])
        assert old in beltsight("rollback", *target)
        wait_until(lambda: collector.all("defect")[-1]["model"] == old)
        events = collector.all("defect")
        assert not collector.all("gap")
    assert [event["frame"] for event in events] == list(range(len(events)))
    assert [model for model, _ in itertools.groupby(event["model"] for event in events)] == [old, new, old]
    assert collector.all("model/state")[-1]["models"] == {"top": old}


def test_push_says_why_a_station_did_not_take_the_model(tmp_path, broker, collector):
    trusted, model = generate_keys(tmp_path / "trusted.key"), write_model(tmp_path)
    generate_keys(key := tmp_path / "other.key")
    with pytest.raises(UpdateError, match="Station line is not known"):
        push_model(broker.config, "line", model, key, timeout_s=0.2)
    for keys, message in (([], "accepts no models"), ([trusted], "keeps its model: The signature")):
        with running(station_config(tmp_path, broker.url, updates={"public_keys": keys}), top=HandFedCamera()):
            collector.wait_for("model/state", accepts_updates=bool(keys))
            with pytest.raises(UpdateError, match=message):
                push_model(broker.config, "line", model, key)


def test_keys_are_private_never_overwritten_and_not_mixed_up(tmp_path):
    public = generate_keys(private := tmp_path / "a.key")
    assert private.stat().st_mode & 0o077 == 0
    assert load_private_key(private).public_key() == load_public_key(public)
    with pytest.raises(BeltsightError, match="exists already"):
        generate_keys(private)
    with pytest.raises(BeltsightError, match=r"a.key: cannot be read as a public key"):
        load_public_key(private)
    with pytest.raises(BeltsightError, match=r"a.pub: cannot be read as a private key"):
        load_private_key(public)


def test_a_recipe_is_pushed_to_a_bare_station_from_the_terminal(tmp_path, broker, collector):
    public, settings = generate_keys(tmp_path / "k.key"), tmp_path / "twill.toml"
    settings.write_text('threshold = 150\nnumber = 3\n[[rules]]\naction = "report"\n', "utf-8-sig", newline="\r\n")
    (tmp_path / "in").mkdir()
    where = ["--broker", broker.url, "--station", "line"]
    run = ["--source", f"watch:{tmp_path / 'in'}", "--public-key", public, "--state-dir", tmp_path / "state"]

    def order(*arguments):
        return CliRunner().invoke(main, [*map(str, arguments), *where, "--key", str(tmp_path / "k.key")]).output

    with command(tmp_path, "run", *where, *run):
        collector.wait_for("camera/status", state="no_model")
        assert "in shadow" in order(
            "push", write_model(tmp_path), "--recipe", "twill", "--settings", settings, "--shadow"
        )
        assert "with threshold 150" in order("push", "--go-live")
        state = collector.wait_for("model/state", recipe="twill")[0]
        assert (state["numbers"], state["settings"]["camera"]["rules"]) == ({"twill": 3}, [{"action": "report"}])
        assert "no model in shadow" in order("push", "--drop-shadow")
        assert "Give a MODEL" in order("push")
        assert "now has no model" in order("rollback")
