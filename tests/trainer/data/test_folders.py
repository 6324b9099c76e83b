from pathlib import Path

import numpy as np
import pytest

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.annotate import save_png
from trainer.data.example import Classes, Example, check_labels, find_classes, in_model_terms
from trainer.data.reading import read_labelled


def photos(root, *names):
    for name in names:
        save_png(np.zeros((40, 60), np.uint8), root / name)
    return root


def listed(root, purpose="train"):
    return {str(each.path.relative_to(root)): each.labels for each in read_labelled(root, purpose).examples}


def test_class_folders(tmp_path):
    photos(tmp_path, "OK/monday/1.png", "Hole/1.png", "hole /2.png", "HOLE; 破洞/3.PNG", "OK/._1.png", "test/4.png")
    (tmp_path / "Hole/1.json").write_text('{"exposure": 3}')
    (tmp_path / "Hole/1.txt").write_text("Loom 3")
    (tmp_path / "Hole/1.xml").write_text("<camera/>")
    assert listed(tmp_path) == {
        "OK/monday/1.png": ("OK",),
        "Hole/1.png": ("hole",),
        "hole /2.png": ("hole",),
        "HOLE; 破洞/3.PNG": ("hole", "破洞"),
        "test/4.png": ("test",),
    }


def test_a_relative_path_stays_relative(tmp_path, monkeypatch):
    monkeypatch.chdir(photos(tmp_path, "data/good/1.png"))
    assert read_labelled(Path("data")).examples[0].path == Path("data/good/1.png")


def test_a_video_has_the_class_of_its_folder_and_is_mentioned_if_it_has_none(tmp_path):
    (photos(tmp_path, "good/1.png") / "stain").mkdir()
    for name in "stain/belt.mp4", "loose.mp4":
        (tmp_path / name).touch()
    labelled = read_labelled(tmp_path)
    assert [(each.path.name, each.labels) for each in labelled.examples] == [
        ("1.png", ("good",)),
        ("belt.mp4", ("stain",)),
    ]
    assert "loose.mp4" in labelled.notes[0]


@pytest.mark.parametrize(
    ("given", "message"),
    [("gone", "does not exist"), ("empty", "has no images"), (".", "1.png: is in no class"), ("1.png", "is one file")],
)
def test_data_without_labels_is_named(tmp_path, given, message):
    (photos(tmp_path, "1.png") / "empty").mkdir()
    with pytest.raises(BeltsightError, match=message):
        read_labelled(tmp_path / given)


@pytest.fixture
def mvtec(tmp_path):
    mask = np.zeros((40, 60), np.uint8)
    mask[5:10, 20:28] = mask[30:32, 1:4] = 255
    save_png(mask, tmp_path / "ground_truth/cut/000_mask.png")
    return photos(tmp_path, "train/good/000.png", "test/good/000.png", "test/cut/000.png")


def test_mvtec_test_photos_are_kept_out_of_training(mvtec):
    assert listed(mvtec) == {"train/good/000.png": ("good",)}
    assert "other 2 left out" in read_labelled(mvtec).notes[0]
    assert listed(mvtec, "evaluate") == {"test/cut/000.png": ("cut",), "test/good/000.png": ("good",)}


def test_mvtec_masks_become_boxes(mvtec):
    assert [each.boxes for each in read_labelled(mvtec / "test").examples] == [((1, 30, 3, 2), (20, 5, 8, 5)), ()]


def test_validation_photos_stand_in_for_a_missing_test_split(tmp_path):
    photos(tmp_path, "Train/good/1.png", "valid/good/2.png", "plots/loss.png")
    assert list(listed(tmp_path)) == ["Train/good/1.png"]
    assert list(listed(tmp_path, "evaluate")) == ["valid/good/2.png"]


@pytest.mark.parametrize(("split", "purpose"), [("train", "evaluate"), ("test", "train")])
def test_one_split_never_stands_in_for_the_other(tmp_path, split, purpose):
    with pytest.raises(BeltsightError, match="divided into splits, and has no"):
        read_labelled(photos(tmp_path, f"{split}/good/1.png"), purpose)


def test_lists_divide_a_set_too(tmp_path):
    photos(tmp_path, "good/1.png", "hole/1.png")
    (tmp_path / "train.txt").write_text(".\\good\\1.png\r\n\r\n")
    (tmp_path / "test.txt").write_text("data/hole/1.png")
    assert (list(listed(tmp_path)), list(listed(tmp_path, "evaluate"))) == (["good/1.png"], ["hole/1.png"])


def labelled(*labels):
    return [Example(Path(f"{number}.png"), tuple(each.split(";")), "") for number, each in enumerate(labels)]


def test_the_good_class_is_found_or_asked_for():
    assert find_classes(labelled("OK", "hole"), Path(), None, False) == Classes("OK", ("hole",))
    assert find_classes(labelled("Raw coal", "rock"), Path(), "raw  COAL", False).good == "Raw coal"
    with pytest.raises(BeltsightError, match=r"no good class.*coal, rock"):
        find_classes(labelled("coal", "rock"), Path(), None, False)


@pytest.mark.parametrize(("labels", "message"), [("good;hole", "both good and"), ("Unknown", "is kept for")])
def test_labels_that_would_blur_a_verdict_are_refused(labels, message):
    with pytest.raises(BeltsightError, match=message):
        check_labels(labelled(labels), Classes("good", ("hole",)))


def test_labels_take_the_models_spelling():
    examples = in_model_terms(labelled("OK", "Broken  Yarn", "knot"), "good", ["broken yarn"])
    assert [each.labels for each in examples] == [("good",), ("broken yarn",), ("knot",)]
