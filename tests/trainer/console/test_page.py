"""The page, in Chromium."""

import re
import signal
import sys

from playwright.sync_api import expect

from tests.support.servers import PATIENCE_S, Process, free_port, wait_until
from tests.support.spot_model import spot_frame
from tests.support.stations import command, write_model
from tests.trainer.console.rig import PICTURE, YARD, Client, open_console
from trainer.demo.cloth import simulate_cloth
from trainer.demo.mill import chalked_cloth

CHALK_AT = (200, 120)
MARKUP = "<script>window.ran=1</script><img src=x onerror=window.ran=1>"


def button(page, name):
    return page.get_by_role("button", name=name)


def test_a_false_alarm_is_dismissed_taught_and_pushed_and_its_kind_then_passes(page, loom):
    page.goto(loom.console.url)
    expect(page.locator(".station")).to_contain_text(loom.model[:8])
    for seed in range(3):
        loom.show(chalked_cloth(seed, CHALK_AT))
    expect(page.locator(".event")).to_have_count(3)
    expect(page.locator(".event").first.locator("rect").first).to_be_visible()

    page.locator(".event").first.click()
    expect(page.locator(".stage")).to_contain_text("as the model saw it")
    button(page, "Dismiss: false alarm").click()
    for done in (1, 2):
        expect(page.locator(".queue .badge")).to_have_count(done)
        page.keyboard.press("d")
    button(page, "Teach 3 reviews").click()
    expect(page.get_by_role("row", name="Reviewed frames").get_by_role("cell")).to_have_text(
        ["Reviewed frames", "0 of 3", "3 of 3"]
    )
    button(page, "Sign and push").click()
    expect(page.locator(".notice.done")).to_contain_text("now uses model")

    # Frames 3 to 5 are the taught ones again, 6 to 15 are other cloth with the same mark, and 16 has a hole.
    for frame in [*(chalked_cloth(seed, CHALK_AT) for seed in range(13)), simulate_cloth(900, ["hole"])[0]]:
        loom.show(frame)

    def alarms():
        return {event["message"]["frame"]: event["model"] for event in loom.console.read("events", review="open")}

    wait_until(lambda: 16 in alarms())
    assert min(alarms()) > 5
    assert len(alarms().keys() - {16}) <= 4
    assert loom.model not in alarms().values()


def test_a_roll_is_started_ended_graded_and_printed(page, console, belt):
    page.goto(console.url)
    button(page, "Start roll").click()
    page.get_by_label("Roll or batch").fill("R/17 & <b>")
    page.keyboard.press("Enter")
    expect(page.locator(".station footer a[href]")).to_have_text("R/17 & <b>")
    for seed in range(20):
        belt.show(spot_frame((20, 20) if seed == 19 else None, seed=seed))
    expect(page.locator(".event")).to_have_count(1)
    button(page, "End roll").click()
    page.get_by_role("dialog").get_by_role("button", name="End").click()
    expect(page.locator(".verdict h2")).to_have_text("Pass")
    expect(page.locator(".score b")).to_have_text("30.62")  # 3 points on 12.8 m of cloth that is 640 mm wide
    expect(page.locator(".map .mark")).to_have_count(1)

    button(page, "Rules").click()
    page.get_by_label("Pass limit").fill("28")
    button(page, "Save").click()
    expect(page.locator(".verdict h2")).to_have_text("Fail")
    page.emulate_media(media="print")
    expect(page.locator("nav")).to_be_hidden()
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1


def test_what_was_not_inspected_shows_on_every_view_until_it_is_acknowledged(page, console, publish, script):
    publish(script.whole_roll({"along_mm": YARD}, gaps=[{"from_mm": 5 * YARD, "to_mm": 9 * YARD}]))
    script.defect()
    publish([script.defect()])
    console.wait_for_events(2)
    for view in ("live", "review", "rolls", "roll?row=1"):
        page.goto(f"{console.url}/#{view}")
        expect(page.locator(".alarm strong")).to_have_text(
            ["Not inspected on line / top", "1 event from line never arrived"]
        )
    expect(page.locator(".verdict h2")).to_have_text("Incomplete")
    expect(page.locator(".map rect.uninspected")).to_be_visible()
    page.get_by_role("link", name="Show").first.click()
    expect(page.locator(".gap")).to_contain_text("The lamp is out.")
    expect(page.get_by_role("row", name="beltsight/line/top/defect")).to_contain_text("2 to 2")
    for left in (1, 0):
        button(page, "Acknowledge").first.click()
        expect(page.locator(".alarm")).to_have_count(left)


def test_a_lost_station_and_then_a_lost_console_raise_the_alarm(page, broker, tmp_path):
    (tmp_path / "frames").mkdir()
    source = ["--source", f"watch:{tmp_path / 'frames'}", "--station", "line", "--state-dir", tmp_path / "state"]
    with open_console(broker.config, tmp_path) as console:
        with command(tmp_path, "run", "--model", write_model(tmp_path), "--broker", broker.url, *source):
            page.goto(console.url)
            expect(page.locator(".station")).to_contain_text("Inspecting")
        expect(page.locator("#alarms")).to_contain_text("Station line is lost")
        expect(page.locator(".station")).not_to_contain_text("Inspecting")
        expect(page).to_have_title(re.compile("1 alarm"))
    expect(page.locator("#alarms")).to_contain_text("This page is out of date")


def test_filters_keys_and_names_that_look_like_markup(page, console, publish, script):
    flaws = [{"along_mm": 0, "labels": [label], **PICTURE} for label in ("stain", MARKUP, "=1+1")]
    publish(script.whole_roll(*flaws, name=MARKUP, gaps=[{"detail": MARKUP}]))
    page.goto(console.url)
    expect(page.locator(".event strong")).to_have_text(["=1+1", MARKUP, "stain"])
    page.get_by_label("Class").select_option("=1+1")
    expect(page.locator(".event strong")).to_have_text(["=1+1"])
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    header, row = download.value.path().read_text("utf-8").splitlines()
    assert header.startswith("\ufeffid,")
    assert ",'=1+1," in row
    page.get_by_label("Period").select_option("Last hour")
    expect(page.locator(".empty").last).to_contain_text("fits these filters")

    page.get_by_role("link", name="Review and teach").click()
    for shown, key in [("=1+1", "ArrowDown"), (MARKUP, "c"), ("stain", "u"), (MARKUP, "r")]:
        expect(page.locator(".stage h2")).to_have_text(shown)
        page.keyboard.press(key)
    page.get_by_label("A known class").fill("Stain")
    page.keyboard.press("Enter")
    expect(page.locator(".queue .badge")).to_have_text(["Relabelled"])
    assert [event["review"] for event in console.read("events", label="stain")] == ["relabelled", None]

    page.get_by_role("link", name="Rolls").click()
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1")).to_have_text(f"Roll {MARKUP}")
    assert page.locator("body script, body img[src=x]").count() == 0


def test_another_page_cannot_act_or_see(page, console, publish, script, tmp_path):
    publish([script.defect(**PICTURE)])
    console.wait_for_events(1)
    port, site = free_port(), tmp_path / "site"
    site.mkdir()
    attempt = """async (api) => {
        const request = { method: "POST", body: '{"action": "dismiss"}' };
        await fetch(`${api}/review`, { ...request, mode: "no-cors" }).catch(() => {});
        await fetch(`${api}/review`, { ...request, headers: { "Content-Type": "application/json" } }).catch(() => {});
        const image = Object.assign(new Image(), { src: `${api}/preview.jpg` });
        return image.decode().then(() => "seen", () => "hidden");
    }"""
    with Process([sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", site, port], tmp_path / "log", port):
        page.goto(f"http://127.0.0.1:{port}")
        assert page.evaluate(attempt, f"{console.url}/api/events/1") == "hidden"
    assert console.read("events/1")["review"] is None


def test_signing_in(page, broker, tmp_path):
    with open_console(broker.config, tmp_path, token="a token for this test") as console:
        page.goto(console.url)
        for token, answer in [("a guess", "That is not the token"), ("a token for this test", "No station has")]:
            page.get_by_label("Token").fill(token)
            button(page, "Sign in").click()
            expect(page.locator("body")).to_contain_text(answer)


def test_the_demo_shows_two_looms_that_can_be_taught(page, tmp_path):
    port = free_port()
    with (
        command(tmp_path, "demo", "--console", "--port", port, port=port, cwd=tmp_path) as demo,
        Client(f"http://127.0.0.1:{port}") as console,
    ):
        page.goto(console.url)
        expect(page.locator(".station footer")).to_contain_text(["Roll R-1", "Roll R-2"])
        page.get_by_role("link", name="Review and teach").click()
        button(page, "Confirm").click()
        button(page, "Teach 1 review").click()
        button(page, "Sign and push").click()
        expect(page.locator(".notice.done")).to_have_count(2)
        demo.signal(signal.SIGTERM)
        assert demo.process.wait(PATIENCE_S) == 0
        assert "Traceback" not in demo.output
