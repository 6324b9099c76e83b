import shutil

import cv2
import pytest

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.annotate import save_png
from edge_runtime.frames.decode import read_image
from tests.support.cloth import beltsight, new_cloth
from trainer.workflows.evaluate import evaluate


@pytest.fixture
def photos(tmp_path):
    for number in range(6):
        kind = "hole" if number < 2 else "good"
        save_png(new_cloth(number, *{kind} - {"good"}), tmp_path / f"photos/{kind}/new{number}.png")
    return tmp_path / "photos"


def measured(evaluation):
    return sorted(outcome.image.rpartition("/")[2] for outcome in evaluation.outcomes)


NEW = [f"new{number}.png" for number in range(6)]


def test_training_photos_are_left_out_under_any_name_and_format(cloth_model, cloth_photos, photos):
    first, second, third, fourth, *_ = sorted((cloth_photos / "good").iterdir())
    shutil.copy(first, photos / "good/renamed.png")
    cv2.imwrite(photos / "hole/relabelled.bmp", read_image(second))
    cv2.imwrite(photos / "good/compressed.jpg", read_image(third))
    save_png(read_image(fourth)[::-1], photos / "good/mirrored.png")
    evaluation = evaluate(cloth_model, photos)
    assert measured(evaluation) == NEW
    assert "trained on were left out: 2" in evaluation.notes[0]
    assert "near-identical to training photos were left out: 2" in evaluation.notes[1]


def test_a_known_piece_with_a_new_defect_is_measured(cloth_model, cloth_photos, photos):
    piece = read_image(min((cloth_photos / "good").iterdir()))
    save_png(cv2.circle(piece, (90, 90), 8, (0, 0, 0), -1), photos / "hole/pierced.png")
    assert measured(evaluate(cloth_model, photos)) == [*NEW, "pierced.png"]


def test_the_training_set_alone_gives_no_figure(cloth_model, cloth_photos):
    with pytest.raises(BeltsightError, match=r"has only photos that cloth\.onnx was trained on"):
        evaluate(cloth_model, cloth_photos)


def test_without_the_state_it_says_what_it_could_not_check(cloth_model, photos, tmp_path):
    evaluation = evaluate(shutil.copy(cloth_model, tmp_path / "alone.onnx"), photos)
    assert measured(evaluation) == NEW
    assert "could not be left out" in evaluation.notes[0]


def test_a_split_column_divides_training_from_evaluation(photos, tmp_path):
    for path in photos.rglob("*.png"):
        save_png(read_image(path)[..., 1], path)  # a grey model, which the other tests lack
    rows = [
        f"good/new{number}.png,good,roll{min(number, 4)},{'test' if number == 5 else 'train'}" for number in range(2, 6)
    ]
    table, model = photos / "set.csv", tmp_path / "m.onnx"
    table.write_text("\n".join(["image,labels,group,split", *rows, "hole/new0.png,hole,roll9,test"]))
    assert beltsight("train", table, "-o", model, "--descriptor", "texture").exit_code == 0
    evaluation = evaluate(model, table)
    assert measured(evaluation) == ["new0.png", "new5.png"]
    assert evaluation.inspector.info.labels == ["unknown"]
    assert "share a group with training photos" in evaluation.notes[0]
