"""Reviewing, in Chromium: a review acts on the alert that the person saw."""

import signal

import pytest
from playwright.sync_api import expect

from edge_runtime.updates.keys import generate_keys
from tests.support.browser import button, press, watched_page
from tests.support.spot_model import spot_frame
from tests.support.stations import HandFedCamera, command, running, station_config, write_model
from tests.trainer.console.heavy_work import work_for_ever
from tests.trainer.console.rig import PATIENT_CAMERA, PICTURE, open_console
from trainer.console.learning import teacher
from trainer.demo.mill import chalked_cloth


@pytest.fixture
def alerts(page, console, publish, script):
    """Three alerts on the review page, with `hole` chosen. Gives a function that lists their present states."""
    publish([script.defect(labels=[label], **PICTURE) for label in ("slub", "stain", "hole")])
    console.wait_for_events(3)
    page.goto(f"{console.url}/#review")
    shows(page, "hole")
    return lambda: [(event["review"], *event["labels"]) for event in console.read("events")]


def shows(page, heading, badge=""):
    expect(page.locator(".heading .row")).to_have_text(heading + badge)


def test_a_double_click_is_one_review(page, alerts):
    confirm = button(page, "Confirm: it")
    confirm.click()
    shows(page, "stain")
    expect(confirm).to_be_enabled()
    confirm.dispatch_event("click", {"detail": 2})  # the second half of a slow double click
    page.evaluate("""() => new MutationObserver(() => document.body.dispatchEvent(
        new KeyboardEvent("keydown", { key: "c", bubbles: true })
    )).observe(document.querySelector(".pictures"), { childList: true })""")  # a key, the moment that the next shows
    press(page, "d")
    shows(page, "slub")
    expect(confirm).to_be_enabled()
    assert alerts() == [("confirmed", "hole"), ("dismissed", "stain"), (None, "slub")]


def test_confirm_keeps_a_new_label_and_undo_walks_back_through_ones_own_steps(page, console, alerts):
    for key, then in [("c", ["stain"]), ("c", ["slub"]), ("k", ["stain", "Confirmed"]), ("1", ["slub"])]:
        press(page, key)
        shows(page, *then)
    for key in "kk1":
        press(page, key)
    shows(page, "slub")
    page.locator(".queue button").first.click()
    shows(page, "slub", "Relabelled")
    press(page, "c")
    shows(page, "slub")
    assert alerts() == [("relabelled", "slub"), ("relabelled", "slub"), (None, "slub")]

    page.reload()
    for heading in ("hole", "stain"):
        expect(button(page, "Undo")).to_be_enabled()
        press(page, "u")
        shows(page, heading, "Confirmed")
    assert alerts() == [("confirmed", "hole"), ("confirmed", "stain"), (None, "slub")]
    console.tell("events/2/review", action="dismiss")
    press(page, "u")
    expect(page.locator(".stage .problem")).to_contain_text("Someone else has dismissed this.")
    press(page, "u")
    shows(page, "hole")
    assert alerts() == [(None, "hole"), ("dismissed", "stain"), (None, "slub")]


def test_two_reviewers_see_each_others_work(page, browser, console, alerts):
    with watched_page(browser) as other:
        other.goto(f"{console.url}/#review")
        shows(other, "hole")
        other.route("**/api/reviews*", lambda route: route.abort())  # its next poll comes too late
        press(page, "d")
        shows(page, "stain")
        press(other, "c")
        expect(other.locator(".stage .problem")).to_contain_text("Someone else has dismissed this.")
        shows(other, "hole", "Dismissed")
        assert alerts()[0] == ("dismissed", "hole")
        press(other, "j")
        press(other, "c")
        shows(page, "stain", "Confirmed")


def test_number_keys_keep_their_classes_and_the_chosen_alert_stays_in_sight(page, publish, script, alerts):
    publish([script.defect(labels=["burr"], model="f" * 16) for _ in range(20)])
    expect(page.locator(".queue button")).to_have_count(23)
    expect(page.locator(".queue [aria-current=true]")).to_be_in_viewport(ratio=0.9)
    publish([script.defect(labels=["burr"], model="f" * 16) for _ in range(100)])
    expect(button(page, "Newer events")).to_be_visible()
    expect(page.locator(".queue [aria-current=true]")).to_be_in_viewport(ratio=0.9)
    expect(page.locator(".actions")).to_contain_text("1slub2stain3hole4burr")
    button(page, "Newer events").click()
    shows(page, "burr")
    expect(page.locator(".actions")).to_contain_text("1slub2stain3hole4burr")
    button(page, "Number keys").click()
    page.get_by_label("Key 1").select_option("burr")
    page.get_by_label("Key 4").select_option("slub")
    button(page, "Save").click()
    expect(page.locator(".actions")).to_contain_text("1burr2stain3hole4slub")


def test_a_wide_frame_takes_the_stages_width(page, broker, console, tmp_path):
    camera = HandFedCamera()
    with running(station_config(tmp_path, broker.url, PATIENT_CAMERA | {"frame_size": [1024, 256]}), top=camera):
        console.wait_for_station()
        camera.show(spot_frame((500, 100), size=(1024, 256)))
        page.goto(f"{console.url}/#review")
        assert page.locator(".whole svg").bounding_box()["width"] > 700


def test_a_running_job_outlasts_a_reload_and_can_be_cancelled(page, loom, monkeypatch):
    monkeypatch.setattr(teacher, "teach_reviews", work_for_ever)
    loom.show(chalked_cloth(0))
    page.goto(f"{loom.console.url}/#review")
    button(page, "Dismiss").click()
    button(page, "Teach 1 review").click()
    expect(button(page, "Teaching…")).to_be_disabled()
    page.reload()
    expect(button(page, "Teaching…")).to_be_disabled()
    assert "busy" in loom.console.refusal("teach", model=loom.model)
    expect(page.locator(".teaching")).to_contain_text("Waiting: 1 of 2")
    button(page, "Cancel").click()
    expect(page.locator(".teaching")).to_contain_text("cancelled")
    monkeypatch.undo()
    button(page, "Teach 1 review").click()
    expect(button(page, "Sign and push")).to_be_enabled()


def test_an_order_to_a_hung_or_lost_station_is_refused_and_not_sent(broker, collector, tmp_path, monkeypatch):
    monkeypatch.setattr("trainer.console.learning.deploying.PROBE_S", 0.5)
    (tmp_path / "frames").mkdir()
    write_model(tmp_path)
    (tmp_path / "station.toml").write_text(
        f'station = "line"\nstate_dir = "state"\nbroker.url = "{broker.url}"\n'
        f'updates.public_keys = ["{generate_keys(tmp_path / "k.key").name}"]\n'
        '[cameras.top]\nsource = "watch:frames"\nmodel = "model.onnx"\n'
    )
    with open_console(broker.config, tmp_path, key=tmp_path / "k.key") as console:
        with command(tmp_path, "run", tmp_path / "station.toml") as station:
            model = console.wait_for_station()["cameras"][0]["model"]
            station.signal(signal.SIGSTOP)
            assert "did not answer" in console.tell("rollback", model=model)[0]["message"]
        console.wait_for_station("lost")
        assert "is lost" in console.tell("rollback", model=model)[0]["message"]
        assert "is lost" in console.refusal("rolls", station="line", command={"action": "end"})
    assert not collector.all("model/set")
