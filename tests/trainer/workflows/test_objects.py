"""Training, teaching, measuring and calibrating models of loose objects, on simulated belts."""

import json
import shutil

import cv2
import numpy as np
import pytest

from edge_runtime import Inspector
from edge_runtime.errors import BeltsightError
from edge_runtime.frames.annotate import save_png
from edge_runtime.objects.pictures import cut_out
from tests.support.boards import belt as bare_belt
from tests.support.boards import board, save_all
from tests.support.cloth import beltsight
from trainer.data.reading import read_labelled
from trainer.demo.cloth import simulate_cloth
from trainer.demo.lumps import HEIGHT, WIDTH, SimulatedBelt, save_training_set
from trainer.workflows.calibrate import recalibrate
from trainer.workflows.evaluate import evaluate
from trainer.workflows.teach import teach
from trainer.workflows.train import Settings, train

MIXED = SimulatedBelt(["coal", "gangue", "wood", "coal", "gangue"], seed=8)
TRAVEL = 330


def quick(empty, **settings):
    return Settings(descriptor="texture", belt=empty, **settings)


def names_on_mixed_belt(model):
    """Each lump's labels, in the order of MIXED."""
    objects = Inspector(model).inspect(MIXED.frame(TRAVEL)).objects
    return [each.labels for each in sorted(objects, key=lambda each: -each.box[1] - each.box[3] / 2)]


def save_video(path, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"FFV1"), 25, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def video_of_coal(path, count, seed=0):
    belt = SimulatedBelt(["coal"] * count, seed)
    return save_video(path, [belt.frame(travel) for travel in range(0, belt.length, 40)])


def test_classify_lists_each_object(lump_model, tmp_path):
    save_png(MIXED.frame(TRAVEL), tmp_path / "a.png")
    save_png(MIXED.frame(0), tmp_path / "b.png")
    full, empty = map(json.loads, beltsight("classify", lump_model, tmp_path, "--json").stdout.splitlines())
    assert (empty["verdict"], empty["objects"]) == ("good", [])
    assert (full["verdict"], sorted(full["labels"])) == ("defect", ["gangue", "unknown"])
    assert [sorted(each) for each in full["objects"]] == [["box", "labels", "score", "verdict"]] * 5
    assert names_on_mixed_belt(lump_model) == [[], ["gangue"], ["unknown"], [], ["gangue"]]
    assert "2 gangue" in beltsight("classify", lump_model, tmp_path / "a.png", "--save", tmp_path / "saved").stdout


def test_the_command_says_what_it_found_and_shows_the_objects(lump_photos, tmp_path):
    photos, empty = lump_photos
    arguments = "--belt", empty, "--good", "coal", "--descriptor", "texture", "-o", tmp_path / "m.onnx"
    assert "each is judged by its texture" in beltsight("train", photos, *arguments).stdout
    assert len(list((tmp_path / "m.pictures/trained/coal").iterdir())) == 20
    assert (tmp_path / "m.report.html").exists() and (tmp_path / "m.pictures/belt.png").exists()


def test_a_video_of_good_product_gives_each_object_a_group(lump_photos, tmp_path):
    saved = train(video_of_coal(tmp_path / "run.avi", 16), tmp_path / "m.onnx", quick(lump_photos[1]))
    assert len({example.group for example in saved.examples}) == 16 < len(saved.examples)
    assert [bool(labels) for labels in names_on_mixed_belt(tmp_path / "m.onnx")] == [False, True, True, False, True]


@pytest.mark.parametrize("boxed", [("gangue",), ("coal", "gangue")])
def test_boxes_label_the_objects_of_mixed_photos(lump_photos, tmp_path, boxed):
    for seed in range(6):
        belt = SimulatedBelt(["coal", "gangue", "coal", "gangue", "coal"], seed)
        save_png(belt.frame(TRAVEL), tmp_path / f"set/{seed}.png")
        shapes = [
            {
                "label": each.label,
                "shape_type": "rectangle",
                "points": [[each.x + by, each.y + TRAVEL + by] for by in (-40, 40)],
            }
            for each in belt.lumps[1:]
            if each.label in boxed
        ]
        document = {"shapes": shapes, "imagePath": f"{seed}.png", "imageWidth": WIDTH, "imageHeight": HEIGHT}
        (tmp_path / f"set/{seed}.json").write_text(json.dumps(document))
    saved = train(tmp_path / "set", tmp_path / "m.onnx", quick(lump_photos[1], good="coal"))
    assert saved.summary.images == {"gangue": 12, "coal": 12 if "coal" in boxed else 18}
    assert names_on_mixed_belt(tmp_path / "m.onnx") == [[], ["gangue"], ["unknown"], [], ["gangue"]]


@pytest.mark.parametrize("from_events", [0, 5])
def test_teach_takes_photos_and_the_pictures_of_events(lump_model, tmp_path, from_events):
    photos, _ = save_training_set(tmp_path, {"wood": 5 - from_events}, seed=2)
    judge = Inspector(lump_model).objects
    scene = judge.find(SimulatedBelt(["wood"] * 5, seed=4).frame(TRAVEL))
    for index in range(from_events):
        save_png(cut_out(scene, index, judge.spec).pixels, photos / f"wood/event-{index}.png")
    taught = teach(lump_model, read_labelled(photos).examples, tmp_path / "taught.onnx")
    assert len(taught.new) == 5 and set(taught.origins.values()) == set(photos.glob("wood/*"))
    assert names_on_mixed_belt(tmp_path / "taught.onnx") == [[], ["gangue"], ["wood"], [], ["gangue"]]


def test_evaluate_and_calibrate_count_each_object_once(lump_model, tmp_path):
    photos, _ = save_training_set(tmp_path, {"gangue": 4}, seed=3)
    video = video_of_coal(photos / "coal/run.avi", 12, seed=3)
    outcomes = evaluate(lump_model, photos, beside=tmp_path / "report.html").outcomes
    assert sorted(outcome.labels for outcome in outcomes) == [("coal",)] * 12 + [("gangue",)] * 4
    assert recalibrate(lump_model, video, 0.05, tmp_path / "calibrated.onnx").after.total == 12
    assert names_on_mixed_belt(tmp_path / "calibrated.onnx")[1:3] == [["gangue"], ["unknown"]]


def test_evaluate_calls_an_object_foreign_where_the_line_does(lump_model, tmp_path):
    photos, _ = save_training_set(tmp_path, {"coal": 3, "wood": 4}, seed=5)
    outcomes = evaluate(lump_model, photos, beside=tmp_path / "report.html").outcomes
    assert (
        sorted((each.labels, each.found) for each in outcomes)
        == [(("coal",), ())] * 3 + [(("wood",), ("unknown",))] * 4
    )


def test_objects_with_a_shape_are_aligned_and_their_faults_placed_in_the_frame(tmp_path):
    rng = np.random.default_rng(0)

    def on_belt(*boards):
        frame = np.vstack([np.hstack([bare_belt(rng) for _ in range(3)])] * 2)
        frame = (frame + rng.normal(0, 2.5, frame.shape)).clip(0, 255).astype(np.uint8)
        frame[80:240, 80 : 80 + 160 * len(boards)] = np.hstack(boards) if boards else 0
        return frame

    save_all(tmp_path / "empty", (on_belt() for _ in range(4)))
    save_all(tmp_path / "photos/good", (board(number, angle=rng.uniform(0, 360)) for number in range(20)))
    saved = train(tmp_path / "photos", tmp_path / "m.onnx", quick(tmp_path / "empty"))
    assert saved.inspector.info.objects.shaped and saved.inspector.info.product == "part"
    found = Inspector(tmp_path / "m.onnx").inspect(on_belt(board(100, angle=70), board(101, fault="missing")))
    assert [each.verdict for each in sorted(found.objects, key=lambda each: each.box)] == ["good", "defect"]
    x, y, width, height = found.regions[0].box
    assert x - 8 < 240 + 46 < x + width + 8 and y - 8 < 80 + 58 < y + height + 8 and width * height < 60**2


def test_a_belt_that_is_not_empty_and_photos_without_objects_are_refused(lump_photos, tmp_path):
    photos, empty = lump_photos
    save_png(MIXED.frame(TRAVEL), shutil.copytree(empty, tmp_path / "empty") / "full.png")
    with pytest.raises(BeltsightError, match=r"is not empty\. 1 of 7 frames"):
        train(photos, tmp_path / "m.onnx", quick(tmp_path / "empty", good="coal"))
    shutil.copytree(empty, tmp_path / "photos/good")
    with pytest.raises(BeltsightError, match="no whole object was found"):
        train(tmp_path / "photos", tmp_path / "m.onnx", quick(empty))


def test_a_surface_is_learnt_from_the_frames_of_a_video(tmp_path):
    save_video(tmp_path / "photos/good/run.avi", [simulate_cloth(seed)[0] for seed in range(14)])
    saved = train(tmp_path / "photos", tmp_path / "photos/m.onnx", Settings(descriptor="texture"))
    assert saved.summary.images == {"good": 14}
    assert saved.inspector.inspect(simulate_cloth(99, ["hole"])[0]).verdict == "defect"
    assert [example.path.name for example in read_labelled(tmp_path / "photos").examples] == ["run.avi"]
