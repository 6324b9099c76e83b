"""From a station with no model to a caught defect, in a real browser."""

import itertools
import time
from types import SimpleNamespace

import cv2
import pytest
from playwright.sync_api import expect

from edge_runtime.cameras.capture import Capture
from edge_runtime.updates.keys import generate_keys
from tests.support.browser import button
from tests.support.stations import running, station_config
from tests.trainer.console.rig import PATIENT_CAMERA, open_console, video_of
from trainer.demo.cloth import simulate_cloth
from trainer.demo.lumps import STEP_PX, SimulatedBelt

TRAINING_MS = 300_000


class Conveyor:
    """A simulated live source that shows `frames`, which a test may replace at any time."""

    def __init__(self):
        self.frames = iter(())

    def __call__(self):
        while True:
            time.sleep(0.15)
            frame = next(self.frames, None)
            yield None if frame is None else Capture(frame, time.monotonic(), time.monotonic())


@pytest.fixture
def bare(broker, tmp_path):
    key, camera = tmp_path / "test.key", Conveyor()
    updates = {"public_keys": [generate_keys(key)]}
    config = station_config(tmp_path, broker.url, PATIENT_CAMERA | {"model": None}, updates=updates)
    with open_console(broker.config, tmp_path, key=key) as console, running(config, top=camera):
        yield SimpleNamespace(console=console, camera=camera)


def begin(page, bare, name, kind):
    page.goto(bare.console.url)
    page.get_by_role("link", name="It inspects nothing").click()
    button(page, "New product").click()
    page.get_by_label("Name").fill(name)
    page.get_by_label("What the camera sees").select_option(kind)
    button(page, "Begin").click()
    expect(page.locator("main h2")).to_have_text(name)
    page.get_by_label("Kind of model").select_option("texture")
    expect(page.locator(".meters")).to_contain_text("Focus")
    expect(page.locator(".alarm.past")).to_be_visible()  # it moves the picture down, which would spoil a drag


def drag(page, start, end):
    """Between two places in the frame."""
    to_screen = "(svg, at) => new DOMPoint(...at).matrixTransform(svg.getScreenCTM()).toJSON()"
    for place, act in ((start, page.mouse.down), (end, page.mouse.up)):
        point = page.locator(".board svg").evaluate(to_screen, list(place))
        page.mouse.move(point["x"], point["y"])
        act()


def record(page, frames, total):
    page.get_by_label("Frames").fill(str(frames))
    button(page, "Record").click()
    expect(page.locator(".steps")).to_contain_text(total)


def sort(page):
    button(page, "Sort, most unusual first").click()
    expect(page.locator(".steps")).to_contain_text("Name each defect", timeout=TRAINING_MS)


def name_class(page, tile, name):
    page.locator(".items select").nth(tile).select_option(label="A new class of defect…")
    page.locator("dialog").get_by_label("Class").fill(name)
    button(page, "Label").click()
    expect(page.locator(".items select").nth(tile)).to_have_value(name)


def train(page):
    button(page, "Train").click()
    expect(button(page, "Cancel")).to_be_visible()
    page.reload()
    expect(page.get_by_role("link", name="Read the report")).to_be_visible(timeout=TRAINING_MS)


def add_rules(page):
    """Holes are only reported, and specks are ignored."""
    button(page, "Edit the rules").click()
    for _ in range(2):
        button(page, "Add a rule").click()
    holes, specks = page.get_by_role("dialog").get_by_role("listitem").all()
    holes.get_by_label("Class").select_option(label="hole")
    specks.get_by_label("From mm").fill("2")
    specks.get_by_label("Up to mm").fill("1")
    specks.get_by_label("Action").select_option("ignore")
    button(page, "Save").click()
    expect(page.locator("dialog .problem")).to_contain_text("Rule 2 would never fit")
    specks.get_by_label("From mm").clear()
    button(specks, "Move up").click()
    button(page, "Save").click()
    expect(page.locator(".steps")).to_contain_text("Any classUp to 1 mmIgnore itholeAny sizeOnly report it")


def test_a_web_from_a_bare_camera_to_a_caught_hole(page, bare, tmp_path):
    def good_cloth(first):
        return (simulate_cloth(seed)[0] for seed in itertools.count(first))

    bare.camera.frames = good_cloth(0)
    begin(page, bare, "<b>twill", "surface")
    button(page, "Draw the region").click()
    drag(page, (8, 0), (248, 256))
    button(page, "Measure the scale").click()
    drag(page, (20, 100), (220, 100))
    page.get_by_label("Its true length in mm").fill("100")
    button(page, "Save").click()
    expect(page.locator(".aim")).to_contain_text("Region: 240 × 256 pixels. Scale: 0.5 mm a pixel.")

    record(page, 10, "10 photos of the product")
    hole = cv2.imencode(".png", simulate_cloth(900, ["hole"])[0])[1].tobytes()
    video = video_of(tmp_path, range(500, 520))
    files = {"<i>torn.png": hole, "again.png": hole, "cut.png": hole[:200], "run.avi": video}
    page.locator("input[type=file]").set_input_files(
        [{"name": name, "mimeType": "application/octet-stream", "buffer": content} for name, content in files.items()]
    )
    expect(page.locator(".steps")).to_contain_text("11 photos added, 1 repeat skipped, 1 refused.cut.png:")
    sort(page)
    expect(page.locator(".items .event").first).to_contain_text("<i>torn.png")
    name_class(page, 0, "hole")
    button(page, "The rest on this page are good").click()
    train(page)
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Read the report").click()
    expect(opened.value.locator("h1")).to_have_text("Training of <b>twill")
    opened.value.close()

    add_rules(page)
    button(page, "Try it in shadow").click()
    expect(page.locator(".steps")).to_contain_text("line / top still inspects nothing")
    bare.camera.frames = itertools.cycle([simulate_cloth(seed, ["hole"])[0] for seed in (901, 902)])
    assert bare.console.wait_for_events(1, kind="sample")[0]["message"]["shadow"]
    assert not bare.console.read("events")
    bare.camera.frames = good_cloth(1000)
    button(page, "Go live").click()
    expect(page.locator(".steps")).to_contain_text("It is live on line / top.")
    bare.camera.frames = itertools.chain([simulate_cloth(903, ["hole"])[0]], good_cloth(2000))
    (caught,) = bare.console.wait_for_events(1, label="hole")
    assert bare.console.read("live")["stations"][0]["recipe"] == "<b>twill"
    line = bare.console.read("products/1")["line"]
    assert (line["model"], line["has_settings"]) == (caught["model"], True)
    assert caught["message"]["action"] == "report"

    button(page, "Edit the rules").click()
    page.get_by_label("Action").last.select_option("stop")
    button(page, "Save").click()
    button(page, "Send the new settings").click()
    expect(page.locator(".notice.failed")).to_contain_text("needs stop_coil")
    expect(page.locator(".steps")).to_contain_text("but with another scale, speed or rules")
    button(page, "Go back").click()
    expect(page.locator(".steps")).to_contain_text("line / top inspects nothing")


def test_loose_objects_from_an_empty_belt_to_caught_gangue(page, bare):
    def passing(labels, seed, step=STEP_PX):
        belt = SimulatedBelt(labels, seed, pitch=70)
        return (belt.frame(travel) for travel in range(0, belt.length + 1, step))

    def empty():
        return itertools.chain.from_iterable(passing([], seed) for seed in itertools.count())

    bare.camera.frames = empty()
    begin(page, bare, "coal", "objects")
    record(page, 6, "6 photos of the empty belt")
    mixed = ["coal", "coal", "gangue", "coal", "coal", "coal"]
    bare.camera.frames = (SimulatedBelt(mixed, seed, pitch=56).frame(384) for seed in itertools.count())
    page.get_by_label("They show").select_option("product")
    record(page, 9, "9 photos of the product")
    bare.camera.frames = iter(())
    sort(page)
    name_class(page, 0, "gangue")
    for tile in range(1, 9):  # each frame has one, and sorting must have put them all first
        page.locator(".items select").nth(tile).select_option("gangue")
        expect(page.locator(".steps")).to_contain_text(f"gangue {tile + 1} ·")
    train(page)
    expect(page.locator(".steps")).to_contain_text("Ready for a trial: it catches 9 of 9 defects")
    button(page, "Go live").click()
    expect(page.locator(".steps")).to_contain_text("It is live on line / top.")
    bare.camera.frames = passing(["coal", "gangue", "coal"], 1000)
    assert bare.console.wait_for_events(1, label="gangue")[0]["message"]["object"]
    page.goto(bare.console.url)
    expect(page.locator(".camera")).to_contain_text("66.7%yield")
