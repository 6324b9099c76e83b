"""The console's speed, on made-up events and simulated cloth: `python -m tests.benchmarks.console`.

The console runs as the real command. It shares the machine with Mosquitto and with this program.
"""

import itertools
import statistics
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path

import click

from edge_runtime.events.picture import picture_of
from edge_runtime.mqtt.subscriber import Subscriber
from edge_runtime.updates.keys import generate_keys
from tests.benchmarks.tables import print_table
from tests.support.browser import chromium, watched_page
from tests.support.mosquitto import Mosquitto
from tests.support.servers import free_port, wait_until
from tests.support.stations import HandFedCamera, command, running, station_config
from tests.trainer.console.rig import Client, Script, record
from trainer.console.learning.reviews import Review, review_event
from trainer.console.records.database import Database
from trainer.demo.cloth import save_cloth_photos, simulate_cloth
from trainer.demo.line import TRAINING_PHOTOS
from trainer.demo.mill import chalked_cloth
from trainer.workflows.train import Settings, train

STATIONS = 10
ROLL_DEFECTS = 1000
LONG_ROLL_DEFECTS = 100_000
REVIEWS = 1000
REPEATS = 7
LABELS = ("hole", "stain", "broken yarn", "stain")
PICTURE = dict(zip(("picture", "picture_box"), picture_of(simulate_cloth(0)[0][:144, :144], []), strict=True))


def roll(script, name, count, labels=LABELS, **more):
    regions = [[{"box": (48, 48, 48, 48), "label": label, "score": 9.5}] for label in labels]
    defects = (
        {"along_mm": 700 * number, "labels": [found[0]["label"]], "regions": found, **more}
        for number, found in zip(range(count), itertools.cycle(regions))
    )
    return script.whole_roll(*defects, name=name, gaps=[{"from_mm": 0, "to_mm": 900}], length_mm=700 * count)


def fill(folder, events):
    """Store `events` defects as the console does. The last station never sees a stain, so that filters must search."""
    scripts = [Script(f"loom-{number}") for number in range(STATIONS)]
    with closing(Database(folder)) as database:
        record(database, roll(scripts[0], "long", LONG_ROLL_DEFECTS))
        for number in range((events - LONG_ROLL_DEFECTS) // ROLL_DEFECTS):
            script = scripts[number % STATIONS]
            labels = ["hole"] if script is scripts[-1] else LABELS
            record(database, roll(script, f"R-{number}", ROLL_DEFECTS, labels))
        with database.writing() as db:
            rows = db.execute("SELECT row FROM events WHERE kind = 'defect' AND roll = 2 LIMIT ?", [REVIEWS]).fetchall()
            for (row,) in rows:
                review_event(db, row, Review(action="confirm"), None)
    return scripts[1].time


def view_times(console, end):
    middle = {"since": (end - timedelta(hours=3)).isoformat(), "until": (end - timedelta(hours=2)).isoformat()}
    views = {
        "Stations and alarms": ("live", {}),
        "Feed": ("events", {}),
        "Feed, the oldest page": ("events", {"after": 60}),
        "Feed, one station": ("events", {"station": "loom-3"}),
        "Feed, one class in one hour": ("events", {"label": "hole", **middle}),
        "Feed, the commonest class on a station that never had it": ("events", {"label": "stain", "station": "loom-9"}),
        "Feed, not inspected": ("events", {"kind": "gap"}),
        "Review queue": ("events", {"review": "open"}),
        "Reviewed events": ("events", {"review": "confirmed"}),
        "Teaching panel": ("models", {}),
        "List of rolls": ("rolls", {}),
        f"Report on a roll with {ROLL_DEFECTS:,} defects": ("rolls/2", {}),
        f"Report on a roll with {LONG_ROLL_DEFECTS:,} defects": ("rolls/1", {}),
    }
    for title, (path, params) in views.items():
        times = [console.get(path, params=params).raise_for_status().elapsed.total_seconds() for _ in range(REPEATS)]
        yield title, f"{1000 * statistics.median(times):.0f} ms (slowest {1000 * max(times):.0f} ms)"


def opening_time(console):
    """From following the link until the report is painted."""
    opening = """async () => {
        const started = performance.now();
        const frame = () => new Promise(requestAnimationFrame);
        location.hash = "#roll?row=1";
        while (!document.querySelector(".map")) await frame();
        await frame();
        return performance.now() - started;
    }"""
    times = []
    with chromium() as browser, watched_page(browser) as page:
        for _ in range(REPEATS):
            page.goto(f"{console.url}/#rolls")
            page.wait_for_selector(".rolls table")
            times.append(page.evaluate(opening))
    title = "The same report, until Chromium has drawn it"
    return title, f"{statistics.median(times):.0f} ms (slowest {max(times):.0f} ms)"


def storing_rate(broker, process_console, messages, count, stored):
    """Events wait at the broker, and are timed from the first that is stored to the last. `stored` counts them."""
    with Subscriber(broker.config, []) as sender:
        for message in messages:
            sender.send(*message)
    with process_console() as console:
        first, first_s = last, last_s = stored(console), time.perf_counter()
        while last < count:
            time.sleep(0.1)
            last, last_s = stored(console), time.perf_counter()
    return f"{(last - first) / (last_s - first_s):,.0f} events/s"


def storing_rates(broker, process_console, count):
    def defects_stored(console):
        newest = console.read("events", station="burst", limit=1)
        return newest[0]["message"]["sequence"] if newest else 0

    def objects_counted(console):
        grades = [console.read(f"rolls/{each['row']}")["grade"] for each in console.read("rolls", search="sorter")]
        return sum(grade["objects"]["total"] for grade in grades if "objects" in grade)

    defects, sorter = roll(Script("burst"), "burst", count, **PICTURE), Script("sorter")
    title = f"Storing, from Mosquitto, {len(defects[1][1]) / 1000:.0f} kB an event"
    yield title, storing_rate(broker, process_console, defects, count, defects_stored)
    objects = [sorter.object(roll="A") for _ in range(count)]
    yield "Counting loose objects", storing_rate(broker, process_console, objects, count, objects_counted)


def review_to_running(console, camera):
    """From the last review until the station says that it runs the new model."""
    for seed in range(3):
        camera.show(chalked_cloth(seed))
    events = console.wait_for_events(3, station="line")
    for event in events:
        started_s = time.perf_counter()
        console.tell(f"events/{event['row']}/review", action="dismiss")
    model = console.tell("teach", model=events[0]["model"])["model"]
    (outcome,) = console.tell("push", parent=events[0]["model"], model=model)
    assert outcome["accepted"], outcome
    return f"{time.perf_counter() - started_s:.1f} s"


@click.command()
@click.option("--events", type=click.IntRange(LONG_ROLL_DEFECTS + ROLL_DEFECTS), default=1_000_000)
@click.option("--burst", type=click.IntRange(10_000), default=30_000, help="How many events time the storing.")
@click.option("--descriptor", default="texture", help="Of the model that is taught.")
def main(events, burst, descriptor):
    with tempfile.TemporaryDirectory() as scratch, Mosquitto(folder := Path(scratch)) as broker:
        end = fill(folder / "console", events)
        model, key, port = folder / "cloth.onnx", folder / "bench.key", free_port()
        train(save_cloth_photos(folder / "photos", TRAINING_PHOTOS), model, Settings(descriptor=descriptor))
        updates = {"public_keys": [generate_keys(key)]}
        options = ["--broker", broker.url, "--port", port, "--state-dir", folder / "console", "--key", key]

        @contextmanager
        def process_console():
            with (
                command(folder, "console", *options, "--models", model, name="console", port=port),
                Client(f"http://127.0.0.1:{port}") as client,
            ):
                yield client

        camera = HandFedCamera()
        config = station_config(folder, broker.url, {"model": model, "silence_s": 3600}, updates=updates, monitoring={})
        with process_console() as console, running(config, top=camera):
            wait_until(lambda: console.read("models"))
            rows = [*view_times(console, end), opening_time(console)]
            title = f"Last review to new model running (`{descriptor}`, {sum(TRAINING_PHOTOS.values())} photos)"
            rows.append((title, review_to_running(console, camera)))
        rows += storing_rates(broker, process_console, burst)
    print_table([f"With {events:,} stored events", "Result"], rows)


if __name__ == "__main__":
    main()
