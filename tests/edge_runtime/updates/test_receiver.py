import hashlib
import json
import time

import onnx
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edge_runtime import Inspector
from edge_runtime.config.station import StationConfig
from edge_runtime.errors import BeltsightError
from edge_runtime.model.session import MAX_MODEL_BYTES
from edge_runtime.mqtt.parts import write_part
from edge_runtime.recipes.book import RecipeBook
from edge_runtime.updates.order import Order, SignedOrder
from edge_runtime.updates.receiver import UpdateReceiver
from edge_runtime.updates.store import ModelStore
from tests.support.spot_model import spot_frame, spot_model

KEY = Ed25519PrivateKey.generate()
OLD, NEW, NEWER = (spot_model(threshold) for threshold in (200, 201, 202))


def order(content=NEW, key=KEY, **fields):
    usual = {"action": "install", "station": "line", "camera": None, "serial": 5, "size": len(content)}
    signed = SignedOrder.sign(Order(**usual | {"sha256": hashlib.sha256(content).hexdigest()} | fields), key)
    return [write_part(signed, at, content[at : at + 400]) for at in range(0, len(content) or 1, 400)]


class Station:
    def __init__(self, folder, models=(OLD,), keys=(KEY,), **sections):
        cameras = {f"c{index}": {"source": "usb:0"} for index in range(len(models))}
        for (name, camera), model in zip(cameras.items(), models, strict=True):
            if model:
                camera["model"] = folder / f"{name}.onnx"
                camera["model"].write_bytes(model)
        table = {"state_dir": folder, "broker": {"url": "mqtt://127.0.0.1:1"}, "cameras": cameras}
        self.store = ModelStore(RecipeBook(StationConfig.checked(table | sections)))
        self.receiver = UpdateReceiver("line", [key.public_key() for key in keys], self.store, "mine")

    def take(self, payloads):
        assert sum(self.receiver.receive(payload) for payload in payloads) == 1
        return self.receiver.state().outcome

    def do(self, action="install", content=b"", **fields):
        return self.take(order(content, action=action, serial=self.store.register.serial + 1, **fields))

    @property
    def thresholds(self):
        return [own.get("threshold") for own in self.receiver.state().settings.values()]


def altered(change):
    model = onnx.load_from_string(NEW)
    change(model)
    return model.SerializeToString()


def newer_format(model):
    next(entry for entry in model.metadata_props if entry.key == "beltsight.format").value = "99"


def wrong_input(model):
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 48


def reads_a_file(model):
    tensor = next(tensor for tensor in model.graph.initializer if tensor.name == "threshold")
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="secret.bin")


@pytest.mark.parametrize(
    ("payloads", "message"),
    [
        (lambda: order(key=Ed25519PrivateKey.generate()), "not from a key that this station trusts"),
        (lambda: [part.replace(b'serial\\":5', b'serial\\":6') for part in order()], "not from a key"),
        (lambda: [*order()[:-1], order()[-1][:-1] + b"!"], "not the one that was signed"),
        (lambda: order()[:1] + order()[2:], "went missing"),
        (lambda: order(station="other"), "signed for station other"),
        (lambda: order(instance="theirs"), "another station with the same name"),
        (lambda: order(camera="side"), "Name one of its cameras"),
        (lambda: order(size=MAX_MODEL_BYTES + 1)[:1], "over the limit"),
        (lambda: [NEW], "not a signed model"),
        (lambda: order(b"no model"), "not an ONNX file"),
        (lambda: order(altered(newer_format)), "format 99"),
        (lambda: order(altered(wrong_input)), "trial frame"),
        (lambda: order(altered(reads_a_file)), "not an ONNX file that this release can load"),
        (lambda: order(b"", action="rollback"), "no push to undo"),
    ],
)
def test_a_bad_update_leaves_the_old_model_running(tmp_path, monkeypatch, payloads, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "secret.bin").write_bytes(b"\0\0\0\0")
    station = Station(tmp_path)
    outcome = station.take(payloads())
    assert not outcome.accepted
    assert message in outcome.message
    assert station.thresholds == Station(tmp_path).thresholds == [200]
    assert not list(tmp_path.glob("models/*.onnx"))


def test_a_station_without_a_key_accepts_nothing(tmp_path):
    assert "no public key" in Station(tmp_path, keys=()).take(order()).message


def test_the_trial_uses_the_cameras_own_frame(tmp_path):
    station = Station(tmp_path)
    station.store.mounts["c0"].outfit.slot.recent_frame = spot_frame(size=(8, 8))
    assert "is 8 x 8, and should be 64 x 64" in station.take(order()).message


def test_an_old_push_cannot_be_replayed_even_after_a_restart(tmp_path):
    station = Station(tmp_path)
    assert station.take(order(NEW, serial=5)).accepted
    assert station.take(order(NEWER, serial=6)).accepted
    restarted = Station(tmp_path)
    assert "replay" in restarted.take(order(NEW, serial=5)).message
    assert restarted.thresholds == [202]


def test_repeated_parts_and_strangers_do_not_spoil_a_transfer(tmp_path):
    station, (first, second, *rest) = Station(tmp_path), order()
    for payload in (first, second, b"rubbish", first, second):
        station.receiver.receive(payload)
    assert station.take([*rest, rest[-1]]).accepted


def test_each_rollback_undoes_one_push(tmp_path):
    station = Station(tmp_path)
    station.take(order(NEW, serial=1))
    station.take(order(NEWER, serial=2))
    for serial, threshold in ((3, 201), (4, 200)):
        station = Station(tmp_path)
        assert station.take(order(b"", action="rollback", serial=serial)).accepted
        assert station.thresholds == [threshold]
    assert not list(tmp_path.glob("models/*.onnx"))


def test_cameras_with_different_models_must_be_named(tmp_path):
    station = Station(tmp_path, models=(OLD, NEWER))
    assert "--camera: c0, c1" in station.take(order()).message
    station.take(order(camera="c1"))
    assert station.thresholds == [200, 201]


def test_a_new_model_in_the_station_file_replaces_a_pushed_one(tmp_path):
    Station(tmp_path).take(order())
    assert Station(tmp_path, models=(NEWER,)).thresholds == [202]


def test_a_stored_model_that_was_damaged_is_not_used(tmp_path):
    Station(tmp_path).take(order())
    next(tmp_path.glob("models/*.onnx")).write_bytes(NEWER)
    station = Station(tmp_path)
    assert station.thresholds == [200]
    assert "went back to an earlier model" in station.receiver.warnings[0]


def test_a_newer_register_is_refused(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/models.json").write_text('{"format": 3, "cameras": 0}')
    with pytest.raises(BeltsightError, match=r"models.json: has format 3.*Upgrade"):
        Station(tmp_path)


@pytest.mark.parametrize("content", [b"", b"\0" * 99, b'{"format": 1}'])
@pytest.mark.parametrize("copy_survives", [True, False])
def test_a_damaged_register_is_set_aside_and_old_orders_stay_used_up(tmp_path, content, copy_survives):
    recorded = order(NEW, serial=time.time_ns() // 10**6 + 10**12)  # from a workstation whose clock is decades ahead
    Station(tmp_path).take(recorded)
    (tmp_path / "models/models.json").write_bytes(content)
    if not copy_survives:
        (tmp_path / "models/models.copy.json").unlink()
    station = Station(tmp_path)
    assert "models.json was damaged" in station.receiver.warnings[0]
    assert station.thresholds == [201 if copy_survives else 200]
    assert [path.read_bytes() for path in tmp_path.glob("models/*.damaged-*")] == [content]
    for each in (station, restarted := Station(tmp_path)):
        assert "replay" in each.take(recorded).message
    assert restarted.receiver.warnings == []
    assert restarted.take(order(NEWER, serial=restarted.receiver.state().serial + 1)).accepted


def test_deleting_the_register_drops_the_pushes_but_allows_no_replay(tmp_path):
    Station(tmp_path).take(order())
    (tmp_path / "models/models.json").unlink()
    assert Station(tmp_path).thresholds == [200]
    assert "replay" in Station(tmp_path).take(order()).message


def test_an_order_for_a_station_that_states_no_instance_has_no_such_field():
    assert b"instance" not in order()[0].partition(b"\n")[0]


def test_pushes_in_a_register_of_format_1_stay_in_use_and_can_be_undone(tmp_path):
    hashes = [hashlib.sha256(model).hexdigest() for model in (OLD, NEW, NEWER)]
    (folder := tmp_path / "models").mkdir()
    for sha256, model in zip(hashes[1:], (NEW, NEWER), strict=True):
        (folder / f"{sha256}.onnx").write_bytes(model)
    history = {"configured": hashes[0][:16], "pushed": hashes[1:]}
    (folder / "models.json").write_text(json.dumps({"format": 1, "serial": 9, "cameras": {"c0": history}}))
    station = Station(tmp_path)
    assert (station.thresholds, station.receiver.warnings, station.receiver.state().serial) == ([202], [], 9)
    station.do("rollback")
    assert Station(tmp_path).thresholds == [201]


def test_a_bare_station_takes_a_whole_recipe_and_keeps_it(tmp_path):
    rules = [{"max_size_mm": 3.0, "action": "ignore"}]
    settings = {"threshold": 150, "region": [16, 0, 32, 64], "mm_per_pixel": 0.5, "rules": rules}
    assert Station(tmp_path, (None,)).do(content=NEW, recipe="twill", settings=settings, number=4).accepted
    state = Station(tmp_path, (None,)).receiver.state()
    assert (state.recipe, state.recipes, state.numbers) == ("twill", ["twill"], {"twill": 4})
    assert state.settings == {"c0": settings}


def test_a_push_adds_or_updates_a_recipe_without_choosing_it(tmp_path):
    station = Station(tmp_path)
    assert "needs a model" in station.do(recipe="satin").message
    outcome = station.do(content=NEW, recipe="satin", settings={"threshold": 150, "mm_per_pixel": 2})
    assert outcome.message == "Recipe satin is stored, and is not in use."
    assert station.thresholds == [200]
    assert station.receiver.choose("satin")
    assert station.thresholds == [150]
    station.do(content=NEWER)  # the threshold was the old model's, and the scale stays
    assert station.receiver.state().settings == {"c0": {"threshold": 202, "mm_per_pixel": 2}}
    station.do(settings={"threshold": 160})
    for thresholds in ([160], [202], [150]):
        assert station.thresholds == thresholds
        outcome = station.do("rollback")
    assert "which is in use" in outcome.message


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"source": "usb:1"}, "same for every recipe"),
        ({"model": "other.onnx"}, "unknown key 'model'"),
        ({"mm_per_frame": 5}, "needs mm_per_pixel"),
        ({"region": [40, 0, 32, 64]}, "does not hold the region"),
        ({"region": [0, 0, 8, 64]}, "at least 16 pixels"),
    ],
)
def test_bad_settings_change_nothing(tmp_path, settings, message):
    station = Station(tmp_path)
    assert message in station.do(content=NEW, recipe="twill", settings=settings, choose=True).message
    assert (station.thresholds, Station(tmp_path).receiver.state().recipes) == ([200], [])
    assert not list(tmp_path.glob("models/*.onnx"))


def test_a_shadow_outlasts_a_restart_goes_live_with_its_recipe_and_is_rolled_back(tmp_path):
    Station(tmp_path).do("shadow", NEW, recipe="twill", settings={"threshold": 150})
    station = Station(tmp_path)
    state = station.receiver.state()
    assert (station.thresholds, state.recipes, state.shadows) == ([200], [], {"c0": Inspector(NEW).model_id})
    assert station.do("promote").accepted
    assert (station.thresholds, station.receiver.recipe, station.receiver.state().shadows) == ([150], "twill", {})
    assert Station(tmp_path).do("rollback").accepted
    station = Station(tmp_path)
    assert (station.thresholds, station.receiver.recipe, station.receiver.state().recipes) == ([200], None, [])
    assert "no model in shadow" in station.do("promote").message
    station.do("shadow", NEWER)
    assert station.do("drop_shadow").accepted
    assert not list(tmp_path.glob("models/*.onnx"))


def test_a_shadow_rests_while_another_recipe_is_in_use(tmp_path):
    station = Station(tmp_path, recipe="a", recipes={"a": {}, "b": {"threshold": 150}})
    station.do("shadow", NEW)
    for recipe, judges in (("b", False), ("a", True)):
        station.receiver.choose(recipe)
        assert bool(station.store.mounts["c0"].shadow) == judges


def test_a_pushed_recipe_whose_model_is_damaged_inspects_nothing(tmp_path):
    Station(tmp_path).do(content=NEW, recipe="twill", choose=True)
    next(tmp_path.glob("models/*.onnx")).write_bytes(NEWER)
    station = Station(tmp_path)
    assert (station.receiver.state().models, "changed on disk" in station.receiver.warnings[0]) == ({}, True)
    assert station.do(content=NEW).accepted
    assert station.thresholds == [201]


def test_a_recipe_that_is_taken_out_of_the_station_file_goes_with_its_pushes(tmp_path):
    station = Station(tmp_path, recipes={"twill": {}})
    station.do(recipe="twill", settings={"threshold": 150}, choose=True)
    receiver = Station(tmp_path).receiver
    assert (receiver.state().recipes, "no longer has recipe twill" in receiver.warnings[0]) == ([], True)
