"""Products, photos and labels, through the API."""

import cv2
import numpy as np
import pytest

from tests.trainer.console.rig import video_of
from trainer.console.setup.camera import metered
from trainer.console.web.guard import MAX_UPLOAD_BYTES
from trainer.demo.cloth import simulate_cloth

CLOTH = simulate_cloth(0)[0]


def upload(console, pixels, name="photo.png", **params):
    content = cv2.imencode(".png", pixels)[1].tobytes()
    headers = {"Content-Type": "application/octet-stream"}
    return console.put("products/1/photos", params={"name": name, **params}, content=content, headers=headers).json()


def test_uploads_keep_safe_names_and_skip_repeats(console, tmp_path, monkeypatch):
    console.tell("products", name="twill")
    assert "already" in console.refusal("products", name="Twill")
    assert "printable" in console.refusal("products", name="a/b")
    assert upload(console, CLOTH, "../..\\up/=1+1.PNG", label=" OK ") == {"kept": True}
    noisy = (CLOTH + np.random.default_rng(0).normal(0, 1, CLOTH.shape)).clip(0, 255).astype(np.uint8)
    assert upload(console, noisy, label="good") == upload(console, CLOTH, label="hole") == {"kept": False}
    assert [(item["name"], item["label"]) for item in console.read("products/1/items")] == [("=1+1.PNG", "good")]
    folder = tmp_path / "console/products"
    assert [path.relative_to(folder).as_posix() for path in folder.rglob("*.*")] == ["1/photos/1.png"]

    assert "PNG, JPEG" in upload(console, CLOTH, "page.html")["error"]
    assert "cannot be called" in upload(console, CLOTH, label="Unknown")["error"]
    assert "loose objects" in upload(console, CLOTH, empty_belt=True)["error"]
    monkeypatch.setattr("trainer.console.setup.photos.MAX_PHOTOS", 1)
    assert "at most" in upload(console, CLOTH[::-1])["error"]
    monkeypatch.setattr("trainer.console.web.guard.MAX_UPLOAD_BYTES", MAX_UPLOAD_BYTES >> 16)
    assert "Send a photo of at most" in upload(console, CLOTH)["error"]

    assert "at least 3 photos" in console.refusal("products/1/train", wait=True)
    assert "camera first" in console.refusal("products/1/record", frames=5)
    console.tell("products/1/remove")
    assert not console.read("products")
    assert not list(folder.rglob("*.*"))


def test_a_video_gives_evenly_spaced_frames_and_a_damaged_one_none(console, tmp_path, monkeypatch):
    def send(content, name="run.AVI", **params):
        return console.put("products/1/videos", params={"name": name, **params}, content=content).json()

    console.tell("products", name="twill")
    video = video_of(tmp_path, [0, 1, 2, 3, 4, 5, 6, 7, 6, 9])
    assert send(video, frames=5, label="hole") == {"kept": 4, "repeats": 1}
    items = console.read("products/1/items")
    assert [(item["name"], item["label"]) for item in items] == [(f"run-{n}.png", "hole") for n in (0, 2, 4, 6)]
    folder = tmp_path / "console/products"
    assert np.array_equal(cv2.imread(str(folder / "1/photos/2.png")), simulate_cloth(2)[0])

    assert send(video[: len(video) // 2], "cut.avi")["error"].startswith("cut.avi: is cut short")
    assert "MP4, AVI" in send(video, "list.m3u8")["error"]
    monkeypatch.setattr("trainer.console.web.guard.MAX_VIDEO_BYTES", 1000)
    assert "Send a video of at most" in send(video)["error"]
    assert len(list(folder.rglob("*.*"))) == 1 + len(items)
    assert not list((folder / ".scratch").iterdir())


def test_a_rule_that_could_never_decide_is_refused(console):
    def refusal(*rules):
        return console.refusal("products/1/rules", rules=rules)

    console.tell("products", name="twill")
    upload(console, CLOTH, label="hole")
    small, hole = {"max_size_mm": 3, "action": "ignore"}, {"labels": ["hole"], "action": "stop"}
    assert refusal(hole, small).startswith("Rule 2 has a size, which needs the scale.")
    console.tell("products/1", name="twill", mm_per_pixel=0.5)
    assert refusal(hole | {"labels": ["Hole"]}) == "Rule 1 names the class Hole. Choose from: hole, unknown."
    assert refusal(hole, small, hole | {"max_size_mm": 9}).startswith("Rule 3 would never be used, because rule 1")
    assert console.read("products/1")["rules"]["rules"] == []
    console.tell("products/1/rules", rules=(rules := [hole | {"max_size_mm": 2}, small, hole]))
    assert console.read("products/1")["rules"] == {"rules": rules, "classes": ["hole", "unknown"]}


def test_the_focus_falls_with_blur_whatever_the_exposure():
    focus = [metered(cv2.GaussianBlur(CLOTH, (0, 0), blur), None)[1]["focus"] for blur in (0.1, 0.7, 1.5, 3)]
    assert focus == sorted(set(focus), reverse=True)
    assert metered(CLOTH // 2, None)[1]["focus"] == pytest.approx(focus[0], rel=0.03)


def test_the_exposure_is_that_of_the_region_at_any_depth():
    glaring = CLOTH.copy()
    glaring[:, 200:] = 255
    frames = [(CLOTH // 5, None), (glaring, None), (glaring, (0, 0, 200, 256)), (CLOTH.astype(np.uint16) * 16, None)]
    assert [metered(*each)[1]["exposure"] for each in frames] == ["dark", "bright", "good", "good"]
