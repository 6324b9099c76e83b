"""Reviews, the export, teaching and pushing, with a real station."""

import io
import shutil
import zipfile

import numpy as np

from edge_runtime.frames.decode import read_image
from edge_runtime.updates.push import roll_back
from tests.support.boards import board, save_all
from tests.support.servers import wait_until
from tests.support.spot_model import spot_frame
from tests.support.stations import HandFedCamera, running, station_config
from tests.trainer.console.rig import PICTURE, Script, open_console
from trainer.data.reading import read_labelled
from trainer.demo.cloth import save_cloth_photos, simulate_cloth
from trainer.demo.mill import chalked_cloth
from trainer.workflows.train import Settings, train


def rows_of(console, count, **params):
    return sorted(event["row"] for event in console.wait_for_events(count, **params))


def review(console, row, action, label=""):
    return console.tell(f"events/{row}/review", action=action, label=label)


def export(console, folder, **filters):
    zipfile.ZipFile(io.BytesIO(console.get("reviewed.zip", params=filters).raise_for_status().content)).extractall(
        folder
    )
    return folder / "reviewed"


def in_use(console, model):
    """A model's entry, once a station runs it."""
    return wait_until(lambda: next((entry for entry in console.read("models") if entry["model"] == model), None))


def test_the_export_has_the_exact_pixels_under_any_name(console, belt, tmp_path):
    names = ["<script>", "=1+1", "../up", ".hidden", "NUL", "Löcher"]
    frames = [spot_frame((20, 20), seed=seed) for seed in range(len(names))]
    for frame in frames:
        belt.show(frame)
    for row, name in zip(rows_of(console, len(names)), names, strict=True):
        review(console, row, "relabel", name)
    folder = export(console, tmp_path / "out")
    by_label = {example.labels: example for example in read_labelled(folder / "labels.csv").examples}
    for name, frame in zip(names, frames, strict=True):
        assert np.array_equal(read_image(by_label[(name,)].path), frame)
        assert by_label[(name,)].boxes == ((16, 16, 16, 16),)
    assert ",=1+1" not in (folder / "labels.csv").read_text("utf-8")
    folders = {example.labels[0] for example in read_labelled(folder).examples}
    assert folders == {"%3Cscript%3E", "=1+1", "%2E.%2Fup", "%2Ehidden", "%4EUL", "Löcher"}


def test_a_frame_is_good_only_when_all_its_alarms_are_dismissed(console, belt, tmp_path):
    shutil.copy(tmp_path / "model.onnx", tmp_path / "shelf")
    belt.show(np.maximum(spot_frame((4, 4)), spot_frame((52, 52))))
    first, second = rows_of(console, 2)
    review(console, first, "dismiss")
    folder = export(console, tmp_path / "one")
    assert not list(folder.rglob("*.png"))
    assert "cannot count as good" in (folder / "left-out.csv").read_text()
    for action, labels in [("confirm", ("spot",)), ("dismiss", ("good",))]:
        review(console, second, action)
        assert [example.labels for example in read_labelled(export(console, tmp_path / action)).examples] == [labels]


def test_a_defect_in_the_frame_before_holds_a_dismissal_back_only_if_the_model_is_not_at_hand(console, belt, tmp_path):
    belt.show(spot_frame((20, 4)))
    belt.show(spot_frame((52, 52), seed=1))
    review(console, rows_of(console, 2)[1], "dismiss")
    assert not list(export(console, tmp_path / "without").rglob("*.png"))
    shutil.copy(tmp_path / "model.onnx", tmp_path / "shelf")
    assert [example.labels for example in read_labelled(export(console, tmp_path / "with")).examples] == [("good",)]


def test_a_near_miss_can_be_named_as_a_defect(console, belt, tmp_path):
    belt.show(spot_frame((20, 20)).clip(0, 190))
    (row,) = rows_of(console, 1, kind="sample")
    assert "Name the defect" in console.refusal(f"events/{row}/review", action="confirm")
    assert review(console, row, "relabel", "OK")["review"] == "dismissed"
    review(console, row, "relabel", "faint spot")
    assert [example.labels for example in read_labelled(export(console, tmp_path / "out")).examples] == [
        ("faint spot",)
    ]


def test_a_frame_that_the_station_has_lost_is_never_replaced_by_its_preview(console, belt, publish, script, tmp_path):
    model = console.read("models")[0]["model"]
    publish([script.defect(model=model, **PICTURE)])
    review(console, *rows_of(console, 1), "confirm")
    assert "no longer had the frame" in (export(console, tmp_path / "out") / "left-out.csv").read_text()
    assert in_use(console, model)["untaught"] == {"gone": 1}


def test_a_frame_waits_for_its_station_and_for_room(broker, tmp_path):
    camera, config = HandFedCamera(), station_config(tmp_path, broker.url, {"silence_s": 3600})
    with open_console(broker.config, tmp_path, pictures_mb=0.001) as console:
        with running(config, top=camera):
            camera.show(spot_frame((20, 20)))
            (row,) = rows_of(console, 1)
            wait_until(lambda: list(config.state_path.glob("pixels/*.npy")))
        wait_until(lambda: console.read("live")["stations"][0]["status"] != "online")
        review(console, row, "confirm")
        assert "not online" in (export(console, tmp_path / "away") / "left-out.csv").read_text()
    with running(config, top=camera):
        with open_console(broker.config, tmp_path, pictures_mb=0.001) as console:
            console.wait_for_station()
            assert "--pictures-mb" in (export(console, tmp_path / "full") / "left-out.csv").read_text()
        with open_console(broker.config, tmp_path) as console:
            assert len(read_labelled(export(console, tmp_path / "room")).examples) == 1


def test_a_changed_review_blocks_the_push_and_a_rollback_brings_reviews_back(loom, broker, tmp_path):
    console = loom.console
    assert "nothing to teach" in console.refusal("teach", model=loom.model)
    loom.show(chalked_cloth(1))
    loom.show(simulate_cloth(900, ["hole"])[0])
    chalk, hole = rows_of(console, 2)
    review(console, chalk, "relabel", "chalk")
    review(console, hole, "dismiss")
    mistaken = console.tell("teach", model=loom.model)["model"]
    review(console, hole, "relabel", "hole")
    assert "Teach again" in console.refusal("push", parent=loom.model, model=mistaken)

    taught = console.tell("teach", model=loom.model)
    assert [frame["labels"] for frame in taught["result"]["frames"]] == [["chalk"], ["hole"]]
    assert len(list(tmp_path.glob("console/models/*.onnx"))) == 1
    assert "None of the chosen" in console.refusal("push", parent=loom.model, model=taught["model"], stations=[])
    assert console.tell("push", parent=loom.model, model=taught["model"])[0]["accepted"]
    entry = in_use(console, taught["model"])
    assert entry["stations"] == {"line": ["top"]}
    assert (entry["untaught"], sorted(entry["classes"])) == ({}, ["chalk", "hole", "stain"])

    review(console, chalk, "dismiss")
    again = console.tell("teach", model=taught["model"])
    assert [frame["labels"] for frame in again["result"]["frames"]] == [["good"]]
    assert [answer["accepted"] for answer in in_use(console, taught["model"])["answers"]] == [True]
    roll_back(broker.config, "line", loom.key, camera="top")
    assert in_use(console, loom.model)["answers"] == []
    assert in_use(console, loom.model)["untaught"] == {"relabelled": 1, "dismissed": 1}


def test_a_tick_needs_the_right_name_and_a_taught_class_is_named_on_new_frames(loom):
    console = loom.console
    for frame in [*(chalked_cloth(seed) for seed in range(4)), simulate_cloth(900, ["stain"])[0]]:
        loom.show(frame)
    wait_until(lambda: any(event["message"]["frame"] == 4 for event in console.read("events")))
    *chalks, stain = rows_of(console, 5)
    for row in chalks:
        review(console, row, "relabel", "chalk")
    review(console, stain, "relabel", "hole")
    mistaken = console.tell("teach", model=loom.model)["result"]["frames"][-1]
    assert (mistaken["labels"], mistaken["after"]) == (["hole"], {"found": ["stain"], "right": False})

    review(console, stain, "undo")
    taught = console.tell("teach", model=loom.model)["model"]
    console.tell("push", parent=loom.model, model=taught)
    for frame in [*(chalked_cloth(seed) for seed in range(20, 26)), simulate_cloth(901, ["hole"])[0]]:
        loom.show(frame)
    wait_until(lambda: any(event["message"]["frame"] == 11 for event in console.read("events")))
    named = [event["labels"] for event in reversed(console.read("events")) if event["model"] == taught]
    assert named == [["chalk"]] * 6 + [["hole"]]


def test_the_export_follows_the_filters_and_keeps_each_frames_labels_whole(console, belt, publish, tmp_path):
    belt.show(np.maximum(spot_frame((4, 4)), spot_frame((52, 52))))
    belt.show(spot_frame((20, 20), seed=1))
    for row, name in zip(rows_of(console, 3), ["hole", "stain", "slub"], strict=True):
        review(console, row, "relabel", name)
    publish([Script("other").defect()])
    review(console, *rows_of(console, 1, station="other"), "confirm")
    own = export(console, tmp_path / "own", station="line", label="hole")
    assert [example.labels for example in read_labelled(own / "labels.csv").examples] == [("hole", "stain")]
    assert not (own / "left-out.csv").exists()
    assert not list(export(console, tmp_path / "other", station="other").rglob("*.png"))
    assert console.get("reviewed.zip", params={"review": "dismissed"}).status_code == 409


def test_reviews_of_another_products_model_are_not_offered(loom, publish, script):
    publish([script.defect(model="f" * 16)])
    review(loom.console, *rows_of(loom.console, 1), "confirm")
    assert in_use(loom.console, loom.model)["untaught"] == {}


def test_train_reads_the_exported_folder(console, belt, tmp_path):
    for seed in range(8):
        belt.show(spot_frame((20, 20), seed=seed).clip(0, 255 if seed % 2 else 210))
    for index, row in enumerate(rows_of(console, 8)):
        review(console, row, "confirm" if index % 2 else "dismiss")
    saved = train(export(console, tmp_path), tmp_path / "new.onnx", Settings(descriptor="texture", method="ilda"))
    assert saved.summary.images == {"good": 4, "spot": 4}


def test_a_plain_classifier_learns_relabels_and_says_why_not_dismissals(open_loom, tmp_path):
    photos, model = save_cloth_photos(tmp_path / "photos", {"hole": 5, "stain": 5}), tmp_path / "plain" / "sorter.onnx"
    train(photos, model, Settings(descriptor="texture", method="ilda", no_good_class=True))
    loom = open_loom(model)
    for seed in (900, 901):
        loom.show(simulate_cloth(seed, ["hole"])[0])
    named, dismissed = rows_of(loom.console, 2)
    review(loom.console, named, "relabel", "hole")
    review(loom.console, dismissed, "dismiss")
    result = loom.console.tell("teach", model=loom.model)["result"]
    assert [(frame["row"], frame["labels"]) for frame in result["frames"]] == [(named, ["hole"])]
    assert [(held["row"], "no good class" in held["reason"]) for held in result["held"]] == [(dismissed, True)]


def test_a_parts_model_is_taught_from_reviews_and_pushed(open_loom, tmp_path):
    save_all(tmp_path / "photos/good", [board(seed) for seed in range(12)])
    train(tmp_path / "photos", tmp_path / "models/board.onnx", Settings(descriptor="texture", product="part"))
    loom = open_loom(tmp_path / "models/board.onnx")
    for seed in range(100, 103):
        loom.show(board(seed, fault="missing"))
    for row in rows_of(loom.console, 3):
        review(loom.console, row, "relabel", "no screw")
    taught = loom.console.tell("teach", model=loom.model)["model"]
    loom.console.tell("push", parent=loom.model, model=taught)
    in_use(loom.console, taught)
    loom.show(board(200, fault="missing"))
    newest = loom.console.wait_for_events(4)[0]
    assert (newest["model"], newest["labels"]) == (taught, ["no screw"])
