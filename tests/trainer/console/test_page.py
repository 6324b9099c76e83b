"""The page, in Chromium."""

import re
import signal
import sys

from playwright.sync_api import expect

from edge_runtime.events.state import CameraStatus
from tests.support.browser import button, press
from tests.support.servers import PATIENCE_S, Process, free_port, wait_until
from tests.support.spot_model import spot_frame
from tests.support.stations import command, write_model
from tests.trainer.console.rig import PICTURE, YARD, Client, Script, open_console
from trainer.demo.cloth import simulate_cloth
from trainer.demo.mill import chalked_cloth

CHALK_AT = (200, 120)
MARKUP = "<script>window.ran=1</script><img src=x onerror=window.ran=1>"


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
        press(page, "d")
    button(page, "Teach 3 reviews").click()
    expect(page.get_by_role("row", name="Reviewed frames").get_by_role("cell")).to_have_text(
        ["Reviewed frames", "0 of 3", re.compile("[23] of 3")]  # each is judged from only the other two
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

    page.reload()
    pushed = page.locator(".notice.done").inner_text()
    button(page, "Roll back…").first.click()
    page.get_by_role("dialog").get_by_role("button", name="Roll back").click()
    expect(page.locator(".notice.done")).to_contain_text(f"now uses model {loom.model}")
    expect(page.locator(".notice.done")).to_be_in_viewport()
    assert loom.model not in pushed


def test_a_roll_is_started_ended_graded_and_printed(page, console, belt):
    page.goto(console.url)
    button(page, "Start roll").click()
    page.get_by_label("Roll or batch").fill(" ")
    page.keyboard.press("Enter")
    expect(page.locator("dialog .problem")).to_contain_text("only spaces")
    page.get_by_label("Roll or batch").fill("R/17 & <b>")
    page.keyboard.press("Enter")
    expect(page.locator(".station footer a[href]")).to_have_text("R/17 & <b>")
    assert "another name" in console.refusal("rolls", station="line", command={"action": "start", "roll": "R/17 & <b>"})
    for seed in range(20):
        belt.show(spot_frame((20, 20) if seed == 19 else None, seed=seed))
    expect(page.locator(".event")).to_have_count(1)
    button(page, "End roll").click()
    page.get_by_role("dialog").get_by_role("button", name="End").click()
    expect(page.locator(".verdict h2")).to_have_text("Pass")
    expect(page.locator(".score b")).to_have_text("20.41")  # 2 points for 80 mm, on 12.8 m of cloth that is 640 mm wide
    expect(page.locator(".map .mark")).to_have_count(1)

    button(page, "Rules").click()
    page.get_by_label("Classes that are holes").fill("tear, spot")
    expect(page.get_by_role("dialog")).to_contain_text("No defect has been called tear so far.")
    button(page, "Save").click()
    expect(page.get_by_role("row", name="Total")).to_have_text("Total4")
    assert console.read("rolls/1")["rules"]["hole_classes"] == ["tear", "spot"]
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


def test_belt_that_went_by_between_frames_shows_on_the_card(page, console, publish, script):
    counts = {"received": 5, "inspected": 5, "not_inspected": 0, "defects": 0, "not_inspected_mm": 1250}
    status = CameraStatus(station="line", camera="top", time=script.time, state="ok", **counts)
    publish([("beltsight/line/top/status", status.to_json().encode())])
    page.goto(console.url)
    expect(page.locator(".camera .bad-text")).to_have_text("1.25 mnot inspected")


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
        page.get_by_role("link", name="Not inspected").click()
        expect(page.locator(".gap").first).to_contain_text("Station line is lost")
        page.get_by_role("link", name="Review and teach").click()
        expect(page.locator(".teaching")).to_contain_text("Last used on line, which is lost")
        expect(page.locator(".teaching")).not_to_contain_text("Runs on")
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
        press(page, key)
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


def test_signing_in_and_out(page, broker, publish, script, tmp_path):
    with open_console(broker.config, tmp_path, token="a token for this test") as console:
        page.goto(console.url)
        for token, answer in [("a guess", "That is not the token"), ("a token for this test", "No station has")]:
            page.get_by_label("Token").fill(token)
            button(page, "Sign in").click()
            expect(page.locator("main")).to_contain_text(answer)
        publish([script.gap()])
        expect(page.locator(".alarm")).to_have_count(1)
        cookies = page.context.cookies()
        button(page, "Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
        page.context.add_cookies(cookies)
        page.reload()
        expect(page.locator(".alarm")).to_have_count(1)
        page.context.clear_cookies()
        expect(page.get_by_label("Token")).to_be_visible()
        assert (page.locator(".alarm").count(), page.title()) == (0, "Beltsight")


def test_the_csv_has_the_period_that_was_just_typed(page, console, publish, script):
    for day in (2, 3, 4):
        script.time = script.time.replace(day=day)
        publish([script.defect(labels=[f"day {day}"])])
    page.goto(f"{console.url}/#live?period=between&since=2026-03-01T12:00")
    expect(page.locator(".event")).to_have_count(3)
    page.get_by_label("To", exact=True).fill("2026-03-03T23:00")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert re.findall(r"day \d(?=,255)", download.value.path().read_text("utf-8")) == ["day 3", "day 2"]
    expect(page.locator(".event")).to_have_count(2)
    page.get_by_label("From").fill("2026-03-09T00:00")
    expect(page.locator(".filters")).to_contain_text("Put From before To")
    page.get_by_label("From").press("Backspace")
    page.get_by_label("From").press("Enter")
    expect(page.locator(".filters")).to_contain_text("Fill in both")


def test_an_address_that_names_nothing_says_so(page, console):
    for view, words in [
        ("review?row=7", "no event 7"),
        ("review?row=x", "names no event"),
        ("roll?row=7", "no roll 7"),
        ("roll", "names no roll"),
        ("live?roll=8", "no roll 8"),
        ("review?roll=9", "no roll 9"),
    ]:
        page.goto(f"{console.url}/#{view}")
        expect(page.locator("main")).to_contain_text(words)
    page.goto(f"{console.url}/#review")
    button(page, "Download the reviewed").click()
    expect(page.locator(".teaching .problem")).to_contain_text("No reviewed images fit")


def test_a_long_report_adds_up_and_prints_its_totals_first_under_a_running_head(page, console, publish, script):
    publish(script.whole_roll(*({"along_mm": 700 * number, "length_mm": 200} for number in range(130))))
    points = console.wait_for_report()["grade"]["points"]
    page.goto(f"{console.url}/#roll?row=1")
    expect(page.get_by_role("row", name="30 other defects")).to_be_visible()

    def column():
        return [int(text.split()[0]) for text in page.locator(".report td:nth-child(5)").all_inner_texts()]

    assert sum(column()[:-1]) == column()[-1] == points
    page.emulate_media(media="print")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) > 2
    assert (len(column()), sum(column()[:-1])) == (131, points)
    expect(page.locator(".running-head")).to_have_css("display", "table-header-group")
    assert page.locator(".map").bounding_box()["y"] < 400


def test_at_768_pixels_alarms_are_slim_and_the_rolls_keep_their_words(page, console, publish):
    for name in ("loom-1", "loom-2", "loom-3"):
        publish(Script(name).whole_roll({"along_mm": 0}, gaps=[{}], name="R-2026-10432"))
    page.set_viewport_size({"width": 768, "height": 1024})
    page.goto(f"{console.url}/#rolls")
    expect(page.get_by_role("row", name="Incomplete")).to_have_count(3)
    expect(page.locator(".alarm")).to_have_count(3)
    assert page.locator("#alarms").bounding_box()["height"] < 1024 / 9
    assert max(cell.bounding_box()["height"] for cell in page.locator("tbody td > *").all()) < 25
    assert page.locator(".rolls").evaluate("list => list.scrollWidth <= list.clientWidth")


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
