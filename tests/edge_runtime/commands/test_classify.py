import json

import cv2
import pytest

from edge_runtime.frames.annotate import save_png
from tests.support.cloth import beltsight
from tests.support.spot_model import spot_frame, spot_model


@pytest.fixture
def model(tmp_path):
    (tmp_path / "m.onnx").write_bytes(spot_model())
    return tmp_path / "m.onnx"


def test_json_lines_stay_in_order_and_a_bad_file_gets_none(model, tmp_path):
    for name, spot in (("a", None), ("c", (20, 36))):
        save_png(spot_frame(spot), tmp_path / "in" / f"{name}.png")
    (tmp_path / "in" / "b.png").write_bytes((tmp_path / "in" / "a.png").read_bytes()[:500])
    result = beltsight("classify", model, tmp_path / "in", "--json", "--threads", 2, "--save", tmp_path / "out")
    region = {"box": [16, 32, 16, 16], "label": "spot", "score": 255}
    assert [json.loads(line) for line in result.stdout.splitlines()] == [
        {"image": str(tmp_path / "in" / "a.png"), "verdict": "good", "labels": [], "score": 110, "regions": []},
        {
            "image": str(tmp_path / "in" / "c.png"),
            "verdict": "defect",
            "labels": ["spot"],
            "score": 255,
            "regions": [region],
        },
    ]
    assert result.exit_code == 1
    assert f"NOT INSPECTED  {tmp_path / 'in' / 'b.png'}" in result.stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["000002-c.png"]


def test_a_video_gives_a_line_for_each_frame(model, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "v.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 64), False)
    for number in range(20):
        video.write(spot_frame((20, 20) if number == 13 else None))
    video.release()
    lines = [
        json.loads(line) for line in beltsight("classify", model, tmp_path / "v.avi", "--json").stdout.splitlines()
    ]
    assert [(line["frame"], line["verdict"]) for line in lines] == [
        (n, "defect" if n == 13 else "good") for n in range(20)
    ]


def test_a_missing_path_stops_it_before_any_verdict(model, tmp_path):
    save_png(spot_frame(), tmp_path / "a.png")
    result = beltsight("classify", model, tmp_path / "a.png", tmp_path / "absent")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "absent: does not exist" in result.stderr
