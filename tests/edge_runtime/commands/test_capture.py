import itertools

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from edge_runtime.cameras.capture import just_arrived
from edge_runtime.commands import main
from edge_runtime.frames.repeats import glimpse, is_repeat
from tests.support.stations import write_frames
from trainer.demo.cloth import simulate_cloth

CLOTH = simulate_cloth(1, size=(256, 400))[0]


def shot(scene, seed, noise=3, gain=1.0):
    return (scene * gain + np.random.default_rng(seed).normal(0, noise, scene.shape)).clip(0, 255).astype(np.uint8)


def capture(source, folder, *more):
    return CliRunner().invoke(main, ["capture", "--source", str(source), "-o", str(folder), *more])


@pytest.mark.parametrize("noise", [0, 2, 6])
def test_noise_and_flicker_are_repeats_and_new_product_is_not(noise):
    belt = np.full((256, 256, 3), 60, np.uint8)
    lump = cv2.circle(belt.copy(), (90, 90), 6, (110,) * 3, -1)
    pairs = [
        (CLOTH, CLOTH),
        (belt, belt),
        (CLOTH[:256], CLOTH[30:286]),
        (simulate_cloth(2)[0], CLOTH[:256]),
        (lump, belt),
    ]
    found = [is_repeat(glimpse(shot(new, 1, noise, 1.03)), glimpse(shot(old, 2, noise))) for new, old in pairs]
    assert found == [True, True, False, False, False]


@pytest.mark.parametrize("prefix", ["", "watch:"])
def test_photos_are_lossless_all_differ_and_overwrite_nothing(tmp_path, prefix):
    frames = [
        shot(CLOTH[at : at + 256], seed).astype(np.uint16) * 16 for seed, at in enumerate([0, 0, 50, 0, 100, 140])
    ]
    (tmp_path / "in").mkdir()
    for number, frame in enumerate(frames):
        cv2.imwrite(tmp_path / f"in/{number}.png", frame)
    for _ in range(2):
        result = capture(f"{prefix}{tmp_path / 'in'}", tmp_path / "out", "--frames", "3")
        assert (result.exit_code, "skipped 2 repeat" in result.output) == (0, True)
    saved = [cv2.imread(path, cv2.IMREAD_UNCHANGED) for path in sorted((tmp_path / "out").iterdir())]
    assert np.array_equal(saved, frames[::2] * 2)


def test_a_camera_whose_picture_does_not_change_is_named(tmp_path, monkeypatch):
    still = (just_arrived(shot(CLOTH, seed), 0) for seed in itertools.count())
    monkeypatch.setattr("edge_runtime.cameras.sources.usb_captures", lambda *_: still)
    result = capture("usb:0", tmp_path, "--wait", "0.3")
    assert (result.exit_code, len(list(tmp_path.iterdir()))) == (1, 1)
    assert "The picture from usb:0 does not change" in result.output


def test_a_short_recording_gives_what_it_has(tmp_path):
    source = write_frames(tmp_path / "in", ".?x")
    result = capture(source, tmp_path / "out", "--frames", "5")
    assert result.exit_code == 1
    assert "1 frame(s) could not be read" in result.output
    assert "has only 2 different" in result.output
    assert capture(source, tmp_path / "all").exit_code == 0
    assert "lies in the watched folder" in capture(f"watch:{source}", source / "out").output
