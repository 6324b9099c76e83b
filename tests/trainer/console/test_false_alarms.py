"""False alarms in the plant's unit, a new threshold, and recipes on the page."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import button
from tests.support.servers import wait_until
from tests.support.spot_model import spot_frame
from tests.support.stations import HandFedCamera, running, station_config, write_model
from tests.trainer.console.rig import PATIENT_CAMERA
from trainer.console.learning.false_alarms import Run, Scored, advise
from trainer.demo.cloth import simulate_cloth
from trainer.demo.mill import chalked_cloth
from trainer.workflows.line_rate import PlantRate


def test_the_rate_is_that_of_the_reviews_over_the_belt_that_was_inspected(console, belt):
    for seed in range(10):
        belt.show(spot_frame((20, 20) if seed % 3 == 1 else None, seed=seed))
    for event, action in zip(console.wait_for_events(3), ["confirm", "dismiss"], strict=False):
        console.tell(f"events/{event['row']}/review", action=action)

    def run():
        return console.read("false-alarms", station="line", camera="top")

    wait_until(lambda: run()["amounts"].get("100m") == pytest.approx(0.064))
    assert (run()["unit"], run()["alarms"]) == ("100m", {"real": 1, "false": 1, "open": 1})


def test_advice_waits_for_a_long_run_and_for_answers():
    def advice(metres, *events):
        run = Run(0, {"100m": metres / 100, "hour": 1}, [Scored(*each, row) for row, each in enumerate(events)])
        return advise(run, PlantRate(1, "100m"), 5, 2)

    alarms = [(30, True, "real"), (9, True, "false"), (8, True, "open"), (7.01, True, "false"), (6, True, "open")]
    assert advice(700, *alarms) == {"needed": 3, "ask": [2], "threshold": None}
    alarms[2] = (8, True, "false")
    assert [advice(metres, *alarms)["threshold"] for metres in (290, 310, 700)] == [None, 9, 7.1]
    assert advice(700, (9, True, "false"), (4.5, False, "false"), (4.2, False, "false"))["threshold"] == 4.2
    assert advice(310)["threshold"] == 5


def test_the_advised_threshold_holds_its_rate_in_nineteen_runs_of_twenty():
    rng, rates = np.random.default_rng(0), []
    for _ in range(2000):
        scores = np.sort(rng.exponential(1, 2000))[::-1][:10]  # of 500 m
        run = Run(0, {"100m": 5}, [Scored(score, True, "false", 0) for score in scores])
        rates.append(400 * np.exp(-advise(run, PlantRate(1, "100m"), 3, 2)["threshold"]))
    assert 0.95 <= np.mean(np.array(rates) <= 1) < 0.99


def test_a_threshold_is_tried_and_set_on_the_page(page, loom):
    for frame in (chalked_cloth(0), simulate_cloth(900, ["hole"])[0]):
        loom.show(frame)
    chalk, hole = sorted(loom.console.wait_for_events(2), key=lambda event: event["row"])
    loom.console.tell(f"events/{hole['row']}/review", action="confirm")
    page.goto(loom.console.url)
    page.get_by_role("link", name="False alarms of top").click()
    expect(page.locator(".steps")).to_contain_text("This rate needs a run of 3.0 hours")
    button(page, "No").click()
    expect(page.locator(".steps")).to_contain_text("1 real defect and 1 false alarm.")
    threshold = int(max(event["message"]["score"] for event in (chalk, hole))) + 1
    page.get_by_label("Threshold").fill(str(threshold))
    expect(page.locator("tbody tr").nth(0)).to_have_text("Real defects caught1 of 10 of 1")
    expect(page.locator("tbody tr").nth(1)).to_have_text("False alarms10")
    button(page, "Set it to").click()
    expect(page.locator("dialog")).to_contain_text("let 1 real defect of this run pass")
    button(page, "Sign and push").click()
    expect(page.locator("th").nth(1)).to_have_text(f"At {threshold}.0, as it is")
    copy = next(each for each in loom.console.read("models") if each["stations"] == {"line": ["top"]})
    assert copy["untaught"] == {"confirmed": 1, "dismissed": 1}
    assert loom.console.tell("rollback", model=copy["model"])[0]["accepted"]


def test_a_recipe_is_chosen_on_the_card_or_with_a_roll(page, console, broker, tmp_path):
    recipes = {name: {"model": write_model(tmp_path)} for name in ("plain", "<b>twill")}
    config = station_config(tmp_path, broker.url, PATIENT_CAMERA, recipe="plain", recipes=recipes)
    with running(config, top=HandFedCamera()):
        page.goto(console.url)
        page.get_by_label("Recipe").select_option("<b>twill")
        button(page, "Change").click()
        wait_until(lambda: console.read("live")["stations"][0]["recipe"] == "<b>twill")
        button(page, "Start roll").click()
        page.get_by_label("Roll or batch").fill("R-1")
        page.locator("dialog").get_by_label("Recipe").select_option("plain")
        page.locator("dialog").get_by_role("button", name="Start").click()
        expect(page.locator(".station footer")).to_contain_text("R-1")
        choice = page.locator(".recipe select")
        expect(choice).to_have_value("plain")
        choice.evaluate("select => select.add(new Option('satin'))")  # as if it had just been removed
        choice.select_option("satin")
        button(page, "Change").click()
        expect(page.locator(".recipe .problem")).to_contain_text("no recipe called 'satin'")
        expect(choice).to_have_value("plain")
