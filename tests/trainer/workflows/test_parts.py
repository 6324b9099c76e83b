"""Models of parts, on simulated boards."""

import subprocess

import cv2
import numpy as np
import onnxruntime
import pytest

from edge_runtime import Inspector
from edge_runtime.errors import BeltsightError
from edge_runtime.model.inspection import Region
from edge_runtime.model.metadata import VERSION_KEY
from tests.support.boards import BARE, CHIP, CONNECTOR, SCREWS, belt, board, pose, save_all
from tests.support.cloth import alarms, require_weights
from tests.support.programs import BELTSIGHT
from trainer.backbones.weights import MOBILENET
from trainer.data.reading import read_labelled
from trainer.demo.cloth import simulate_cloth
from trainer.report.page import write_report
from trainer.workflows.calibrate import recalibrate, set_threshold
from trainer.workflows.evaluate import evaluate
from trainer.workflows.teach import teach
from trainer.workflows.train import Settings, train

NEW = range(100, 106)
QUICK = Settings(descriptor="texture")


def trained(folder, good, settings=QUICK):
    if settings.descriptor != "texture":
        require_weights(MOBILENET)
    save_all(folder / "photos/good", good)
    return train(folder / "photos", folder / "model.onnx", settings)


def is_at(region, point, matrix, slack=8):
    """Whether a region is small, and holds a point of the board."""
    (x, y, width, height), (px, py), zoom = region.box, matrix @ [*point, 1], np.hypot(*matrix[0, :2])
    slack *= zoom
    return (
        x - slack < px < x + width + slack and y - slack < py < y + height + slack and width * height < (64 * zoom) ** 2
    )


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    """Two variants, which always lie the same way round."""
    folder = tmp_path_factory.mktemp("fixed")
    return folder / "model.onnx", trained(folder, (board(n, variant=n % 2) for n in range(20)), Settings())


@pytest.fixture(scope="module")
def loose(tmp_path_factory):
    boards = (board(n, 47 * n, (n % 5 * 4 - 8, n % 3 * 6 - 6)) for n in range(20))
    return trained(tmp_path_factory.mktemp("loose"), boards, Settings(descriptor="fast"))


def test_the_summary_says_what_was_chosen(fixed, loose):
    assert "a part, shifted or turned by up to 5 degrees" in dict(fixed[1].lines())["Product"]
    assert "at any angle" in dict(loose.lines())["Product"]
    assert fixed[1].inspector.info.frame_size == (160, 160)


@pytest.mark.parametrize("shift", [(0, 0), (15, -11), (-28, 30)])
def test_a_part_of_either_variant_is_good_wherever_it_lies(fixed, shift):
    assert alarms(fixed[1].inspector, (board(n, shift=shift, variant=n % 2) for n in NEW)) == 0


@pytest.mark.parametrize("angle", [20, 90, 180])
def test_a_turned_part_is_good_only_if_good_parts_came_turned(fixed, loose, angle):
    frames = [board(n, angle) for n in NEW]
    assert alarms(fixed[1].inspector, frames) == len(frames)
    assert alarms(loose.inspector, frames) == 0


@pytest.mark.parametrize(("fault", "place"), [("missing", SCREWS[0]), ("extra", BARE), ("moved", np.add(CHIP, (0, 8)))])
def test_a_wrong_component_has_a_region_at_its_place(fixed, loose, fault, place):
    for inspector, angle in ((fixed[1].inspector, 0), (loose.inspector, 70), (loose.inspector, 200)):
        found = inspector.inspect(board(100, angle, (9, -7), fault))
        assert is_at(found.regions[0], place, pose(angle, (9, -7)))


def test_a_component_of_the_other_variant_is_a_defect(fixed):
    for variant in (0, 1):
        found = fixed[1].inspector.inspect(board(100, fault="mixed", variant=variant))
        assert is_at(found.regions[0], CONNECTOR, pose())


def test_a_part_that_is_half_out_of_the_frame_is_not_good(fixed):
    assert alarms(fixed[1].inspector, (board(n, shift=(60, 0)) for n in NEW)) == len(NEW)


def test_a_frame_without_a_part_is_not_good_at_any_usable_threshold(fixed, tmp_path):
    set_threshold(fixed[0], 500, tmp_path / "lax.onnx")
    rng = np.random.default_rng(0)
    empty = [belt(rng), np.zeros((160, 160, 3)), rng.uniform(0, 255, (160, 160, 3)), belt(rng)[:40, :90]]
    for frame in empty:
        found = Inspector(tmp_path / "lax.onnx").inspect(frame.astype(np.uint8))
        assert found.verdict == "defect"
        assert found.regions


def test_a_speck_on_a_large_part_is_found_within_the_region_of_interest(tmp_path):
    def framed(seed, fault=None):
        return np.pad(board(seed, fault=fault, zoom=6), [(30, 0), (100, 0), (0, 0)])

    roi = 100, 30, 960, 960
    inspector = trained(tmp_path, map(framed, range(8)), Settings(descriptor="texture", roi=roi)).inspector
    assert (inspector.info.frame.roi, inspector.info.frame_size) == (roi, (1060, 990))
    assert alarms(inspector, map(framed, NEW[:2])) == 0
    matrix = pose(zoom=6) + np.array([[0, 0, 100], [0, 0, 30]])
    assert is_at(inspector.inspect(framed(100, "speck")).regions[0], BARE, matrix, slack=4)


def test_plain_onnxruntime_aligns_and_an_older_station_refuses_the_format(fixed):
    session = onnxruntime.InferenceSession(fixed[0], providers=["CPUExecutionProvider"])
    verdicts = [session.run(["defect"], {"frame": board(100, 0, (12, 9), fault)})[0] for fault in (None, "missing")]
    assert verdicts == [False, True]
    assert session.get_modelmeta().custom_metadata_map[VERSION_KEY] == "2"


def test_the_file_does_not_grow_with_the_training_set(tmp_path):
    sizes = []
    for count in (6, 30):
        trained(tmp_path / str(count), map(board, range(count)))
        sizes.append((tmp_path / f"{count}/model.onnx").stat().st_size)
    assert sizes[1] == pytest.approx(sizes[0], rel=0.03)


def test_teaching_calibrating_and_evaluating(fixed, tmp_path):
    recalibrate(fixed[0], save_all(tmp_path / "line", map(board, range(200, 212))), None, tmp_path / "a.onnx")
    for folder, seeds in (("new", range(300, 303)), ("test", range(400, 403))):
        for fault in ("missing", "extra"):
            save_all(tmp_path / folder / fault, (board(n + len(fault) * 10, fault=fault) for n in seeds))
    taught = teach(tmp_path / "a.onnx", read_labelled(tmp_path / "new").examples, tmp_path / "b.onnx")
    assert {"part", "part_fine", "pooled"} == taught.saved.summary.methods.keys()
    save_all(tmp_path / "test/good", map(board, NEW))
    outcomes = evaluate(tmp_path / "b.onnx", tmp_path / "test").outcomes
    assert [outcome.found[:1] or ("good",) for outcome in outcomes] == [outcome.labels for outcome in outcomes]


def test_a_false_alarm_can_be_taught_as_good(tmp_path):
    saved = trained(tmp_path, map(board, range(12)))
    marked = [board(n, fault="extra") for n in range(200, 208)]
    assert alarms(saved.inspector, marked[4:]) == 4
    save_all(tmp_path / "new/good", marked[:4])
    taught = teach(tmp_path / "model.onnx", read_labelled(tmp_path / "new").examples, tmp_path / "taught.onnx")
    assert alarms(taught.saved.inspector, marked[4:]) == 0
    assert alarms(taught.saved.inspector, (board(n, fault="missing") for n in NEW)) == len(NEW)


def test_the_report_shows_the_reference_and_the_worst_alignments(loose, tmp_path):
    write_report(
        tmp_path / "r.html", "Boards", loose.inspector, loose.examples, loose.outcomes, [], [], loose.examples[:1]
    )
    page = (tmp_path / "r.html").read_text()
    assert page.count('alt="The reference part"') == 1
    assert page.count('alt="The photo, aligned"') == 6


def biscuit(seed, mouldy=False):
    """A blob of no fixed shape, with chips anywhere."""
    rng, angles = np.random.default_rng(seed), np.linspace(0, 2 * np.pi, 90)
    radius = rng.uniform(100, 140) + sum(rng.normal(0, 12) * np.cos(k * angles + rng.uniform(0, 6)) for k in (2, 3, 4))
    centre, photo = rng.uniform(210, 270, 2), np.full((480, 480, 3), 40, np.uint8)
    cv2.fillPoly(
        photo,
        [(centre + np.column_stack([np.cos(angles), np.sin(angles)]) * radius[:, None]).astype(int)],
        (110, 170, 210),
    )
    for chip in centre + rng.uniform(-60, 60, (8, 2)):
        cv2.circle(photo, chip.astype(int), 8, (40, 60, 90), -1, cv2.LINE_AA)
    if mouldy:
        cv2.circle(photo, centre.astype(int), 30, (170, 190, 150), -1, cv2.LINE_AA)
    return np.clip(photo + rng.normal(0, 3, photo.shape), 0, 255).astype(np.uint8)


def test_a_product_of_no_fixed_shape(tmp_path):
    saved = trained(tmp_path, map(biscuit, range(12)), Settings(descriptor="fast"))
    assert "no fixed shape" in dict(saved.lines())["Product"]
    assert alarms(saved.inspector, map(biscuit, NEW)) <= 1
    assert alarms(saved.inspector, (biscuit(n, mouldy=True) for n in NEW)) >= 5
    assert alarms(saved.inspector, [np.full((480, 480, 3), 40, np.uint8)]) == 1


def test_the_user_has_the_last_word(tmp_path):
    surface = trained(tmp_path / "a", map(board, range(6)), Settings(descriptor="texture", product="surface"))
    assert dict(surface.lines())["Product"] == "a surface"
    assert surface.inspector.info.to_metadata()[VERSION_KEY] == "1"
    cloth = (simulate_cloth(n, (), (96, 96))[0] for n in range(6))
    assert (
        trained(tmp_path / "b", cloth, Settings(descriptor="texture", product="part")).inspector.info.product == "part"
    )
    with pytest.raises(BeltsightError, match="--product part needs"):
        train(tmp_path / "a/photos", tmp_path / "m.onnx", Settings(descriptor="pixels", product="part"))


def test_a_station_reports_a_missing_component_and_a_missing_part(fixed, tmp_path, broker, collector):
    empty = belt(np.random.default_rng(0)).astype(np.uint8)
    frames = save_all(tmp_path / "frames", [board(100, shift=(12, 9)), board(101, fault="missing"), empty])
    words = ["run", "--model", fixed[0], "--source", frames, "--broker", broker.url, "--station", "line"]
    subprocess.run([*BELTSIGHT, *words, "--state-dir", tmp_path / "state"], check=True, timeout=60)
    collector.wait_for_status("line", "stopped")
    missing, nothing = collector.all("line/camera/defect")
    assert is_at(Region(**missing["regions"][0]), SCREWS[0], pose())
    assert nothing["score"] > 900
