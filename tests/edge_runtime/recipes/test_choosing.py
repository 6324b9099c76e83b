import itertools
import time
from functools import partial

import pytest

from edge_runtime.cameras.capture import CHANGING, Capture
from edge_runtime.config.station import load_station_file
from edge_runtime.errors import BeltsightError
from edge_runtime.events.commands import RollCommand
from edge_runtime.mqtt.requests import RefusedError, choose_recipe, command_roll
from edge_runtime.recipes.book import RecipeBook
from edge_runtime.recipes.mount import Mount
from edge_runtime.recipes.source import needs_reopening
from edge_runtime.station.preflight import preflight
from tests.edge_runtime.updates.test_push import defects_for_ever
from tests.support.plc import Plc
from tests.support.servers import wait_until
from tests.support.spot_model import spot_frame
from tests.support.stations import SPOT, HandFedCamera, running, station_config, write_model

FILE = """\
recipe = "köper"
[broker]
url = "mqtt://127.0.0.1:1"
[cameras.top]
source = "usb:0"
mm_per_pixel = 0.25
[cameras.side]
source = "usb:1"

[recipes."köper"]
model = 'models\\twill.onnx'  # for every camera that names none
threshold = 150
[[recipes."köper".rules]]
labels = ["spot"]
action = "report"
[recipes."köper".cameras.side]
model = "models/other.onnx"
mm_per_pixel = 2
region = [0, 16, 64, 32]
"""


def config_of(folder, url, camera=None, **sections):
    recipes = {
        name: {"model": write_model(folder, f"{name}.onnx", label=name), "number": number}
        for number, name in enumerate(["twill", "satin"], 1)
    }
    camera = {"model": None, "silence_s": 600} | (camera or {})
    return station_config(folder, url, camera, recipe="twill", recipes=recipes, **sections)


def station_file(folder, text=FILE, encoding="utf-8", newline="\n"):
    (folder / "models").mkdir()
    write_model(folder / "models", "twill.onnx")
    write_model(folder / "models", "other.onnx", threshold=99)
    (folder / "station.toml").write_text(text, encoding, newline=newline)
    return folder / "station.toml"


def test_a_choice_falls_between_two_frames_and_outlasts_a_restart(tmp_path, broker, collector):
    config = config_of(tmp_path, broker.url, {"workers": 3})
    with running(config, top=defects_for_ever):
        collector.wait_for("defect")
        for name in ("satin", "twill", "satin"):
            state = choose_recipe(broker.config, "line", name)
            wait_until(lambda name=name: collector.all("defect")[-1]["labels"] == [name])
        assert (state.recipe, state.recipes) == ("satin", ["satin", "twill"])
        with pytest.raises(RefusedError, match=r"no recipe called 'denim'. Its recipes are: satin, twill"):
            choose_recipe(broker.config, "line", "denim")
        wait_until(lambda: "denim" in str(collector.all("stats")[-1]["warnings"]))
        collector.subscriber.send("beltsight/line/recipe/set", "twill")
        wait_until(lambda: "malformed" in collector.all("model/state")[-1]["outcome"]["message"])
        events = collector.all("defect")
        assert not collector.all("gap")
    assert [event["frame"] for event in events] == list(range(len(events)))
    assert [name for name, _ in itertools.groupby(event["labels"][0] for event in events)] == ["twill", "satin"] * 2
    collector.received.clear()
    with running(config, top=HandFedCamera()):
        assert collector.wait_for("stats")[-1]["recipe"] == "satin"


@pytest.mark.parametrize(("typed", "sent"), [("ko\u0308per", "k\u00f6per"), ("k\u00f6per", "ko\u0308per")])
def test_an_accent_is_the_same_whether_joined_to_its_letter_or_not(tmp_path, broker, collector, typed, sent):
    recipes = {name: {"model": write_model(tmp_path, "model.onnx")} for name in (typed, "satin")}
    with running(station_config(tmp_path, broker.url, recipe=sent, recipes=recipes), top=defects_for_ever):
        assert collector.wait_for("defect")[0]["recipe"] == "k\u00f6per"
        choose_recipe(broker.config, "line", "satin")
        assert choose_recipe(broker.config, "line", sent).recipe == "k\u00f6per"
    assert RollCommand(action="start", roll="R1", recipe=sent).recipe == "k\u00f6per"


def test_a_roll_starts_with_its_recipe_or_not_at_all(tmp_path, broker, collector):
    with running(config_of(tmp_path, broker.url), top=defects_for_ever):
        collector.wait_for("defect")
        with pytest.raises(RefusedError, match="denim"):
            command_roll(broker.config, "line", RollCommand(action="start", roll="A", recipe="denim"))
        command_roll(broker.config, "line", RollCommand(action="start", roll="B", recipe="satin"))
        assert {event["labels"][0] for event in collector.wait_for("defect", 5, roll="B")} == {"satin"}
        assert [event["roll"] for event in collector.all("roll")] == ["B"]


def test_a_rolls_start_names_the_recipe_in_use_before_any_frame_has_had_it(tmp_path, broker, collector):
    camera, start = HandFedCamera(), partial(RollCommand, action="start")
    with running(config_of(tmp_path, broker.url), top=camera):
        collector.wait_for_status("line", "online")
        command_roll(broker.config, "line", start(roll="A"), timeout_s=60)
        camera.show(spot_frame(SPOT))
        collector.wait_for("defect")
        command_roll(broker.config, "line", start(roll="B", recipe="satin"), timeout_s=60)
        events = [(each["action"], each["roll"], each["recipe"]) for each in collector.wait_for("roll", 3)]
    assert events == [("start", "A", "twill"), ("end", "A", "twill"), ("start", "B", "satin")]


def test_a_plc_chooses_by_number_and_reads_the_answer(tmp_path, broker, collector):
    with Plc() as plc:
        config = config_of(tmp_path, broker.url, recipe_register=plc.settings | {"address": 7, "answer_address": 8})
        with running(config, top=HandFedCamera()):
            wait_until(lambda: plc.registers[8] == 1)
            plc.registers[7] = 9
            wait_until(lambda: "number 9" in str(collector.all("stats")[-1:]))
            assert plc.registers[8] == 1
            plc.restart()
            plc.registers[7] = 2
            wait_until(lambda: plc.registers[8] == 2)
            collector.wait_for("stats", recipe="satin", warnings=[])
            choose_recipe(broker.config, "line", "twill")
        plc.registers[8] = 0
        with running(config, top=HandFedCamera()):  # the register has not changed, so the later choice holds
            assert wait_until(lambda: plc.registers[8]) == 1


def test_a_frame_has_the_recipe_of_its_own_time_however_late_it_is_judged(tmp_path):
    book = RecipeBook(config_of(tmp_path, "mqtt://127.0.0.1:1"))
    mount, before_s = Mount(book.outfit("twill", "top")), time.monotonic() - 0.01
    mount.change(book.outfit("satin", "top"))
    now_s = time.monotonic()
    recipes = [mount.spell_of(Capture(None, now_s, at_s)).outfit.recipe for at_s in (now_s, before_s)]
    assert recipes == ["satin", "twill"]


def test_a_frame_with_another_recipes_features_is_not_inspected(tmp_path, broker, collector):
    def lagging():
        for number, gain in enumerate([1, 6]):
            yield Capture(spot_frame(seed=number), time.monotonic(), time.monotonic(), features={"Gain": gain})
        yield from HandFedCamera()()

    camera = {"source": "gige://127.0.0.1", "features": {"Gain": 6}, "silence_s": 600}
    with running(station_config(tmp_path, broker.url, camera), top=lagging):
        assert collector.wait_for("gap")[0]["detail"] == CHANGING.detail
        collector.wait_for("top/status", inspected=1, not_inspected=1)


def test_only_another_frame_size_opens_a_camera_again(tmp_path):
    recipes = {"fine": {"mm_per_pixel": 1}, "dark": {"features": {"Gain": 6}}, "wide": {"frame_size": [128, 64]}}
    camera = {"source": "gige://127.0.0.1", "features": {"Gain": 1, "ExposureTime": 200}}
    book = RecipeBook(station_config(tmp_path, "mqtt://127.0.0.1:1", camera, recipes=recipes))
    outfits = [book.outfit(name, "top") for name in recipes]
    assert outfits[1].camera.features == {"Gain": 6, "ExposureTime": 200}
    assert [needs_reopening(book.outfit("", "top"), each, (64, 64)) for each in outfits] == [False, False, True]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_cameras_own_settings_go_over_the_recipes(tmp_path, encoding, newline):
    book = preflight(load_station_file(station_file(tmp_path, FILE, encoding, newline))).book
    top, side = (book.outfit("köper", name) for name in ("top", "side"))
    assert top.model_id != side.model_id
    assert [each.camera.mm_per_pixel for each in (top, side)] == [0.25, 2]
    assert [each.slot.inspector.info.frame.roi for each in (top, side)] == [None, (0, 16, 64, 32)]
    assert {(each.slot.inspector.info.threshold, each.camera.rules[0].action) for each in (top, side)} == {
        (150, "report")
    }


@pytest.mark.parametrize(
    ("old", "new", "encoding", "message"),
    [
        ("", "", "utf-16", "not UTF-8"),
        ("", "", "cp1252", "not UTF-8"),
        ("'models\\twill.onnx'", '"models\\twill.onnx"', "utf-8", "control character"),
        ('"report"', "\u201creport\u201d", "utf-8", "straight quotes"),
        ('recipe = "köper"', 'recipe = "twill"', "utf-8", "There are: köper"),
        ("threshold", "treshold", "utf-8", "Did you mean threshold"),
        ("threshold = 150", "coil = 3", "utf-8", "coil is the same for every recipe"),
        ('"report"', '"shout"', "utf-8", "recipes.köper, for camera top: rules.0.action"),
        ('".cameras.side', '".cameras.left', "utf-8", "the cameras are top, side"),
        ("other.onnx", "gone.onnx", "utf-8", "recipes.köper: .*gone.onnx: cannot be read"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(tmp_path, old, new, encoding, message):
    with pytest.raises(BeltsightError, match=message):
        preflight(load_station_file(station_file(tmp_path, FILE.replace(old, new), encoding, "\r\n")))
