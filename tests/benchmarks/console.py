"""The console's speed, on made-up events and simulated cloth: `python -m tests.benchmarks.console`.

Every page, export and job is timed on small records and on large ones. The console runs as the real command. It shares
the machine with Mosquitto and with this program.
"""

import statistics
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path

import click
import cv2

from edge_runtime.mqtt.subscriber import Subscriber
from edge_runtime.updates.keys import generate_keys
from tests.benchmarks.console_records import BATCH, LONG_ROLL, PICTURE, USUAL_ROLL, Size, fill, roll
from tests.benchmarks.tables import print_table
from tests.support.browser import chromium, watched_page
from tests.support.mosquitto import Mosquitto
from tests.support.servers import free_port, wait_until
from tests.support.stations import HandFedCamera, command, running, station_config
from tests.trainer.console.rig import Client, Script, video_of
from trainer.console.records.database import Database, now_ms
from trainer.console.records.pruning import prune_some
from trainer.demo.cloth import save_cloth_photos, simulate_cloth
from trainer.demo.line import TRAINING_PHOTOS
from trainer.demo.mill import chalked_cloth
from trainer.workflows.train import Settings, train

SMALL = 2000
REPEATS = 7
PAGES = {
    "Live": ("live", ".feed .event"),
    "Not inspected": ("live?kind=gap", ".gap"),
    "Review and teach": ("review", ".verdicts"),
    "List of rolls": ("rolls", ".rolls table"),
    "Report on a roll of 1,000 defects": (f"roll?row={USUAL_ROLL}", ".map"),
    "Report on the longest roll": (f"roll?row={LONG_ROLL}", ".map"),
    "Report on the batch": (f"roll?row={BATCH}", ".verdict"),
    "False alarms and threshold": ("threshold?station=loom-0&camera=top", ".rates b"),
    "List of products": ("setup", ".rolls table"),
    "Set-up of a product": ("setup?row=1", ".items .event"),
}
"""Each with its address, and an element that is there once its records are."""
OPENING = """async ([address, selector]) => {
    const started = performance.now();
    const frame = () => new Promise(requestAnimationFrame);
    location.hash = address;
    while (!document.querySelector(selector)) {
        if (performance.now() - started > 60000) throw new Error(`${address} never showed ${selector}`);
        await frame();
    }
    await frame();
    return (performance.now() - started) / 1000;
}"""


def in_words(seconds):
    return f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.0f} ms"


def timed(work, *arguments, **options):
    started_s = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started_s


def page_times(console):
    """From following a link until the page is painted."""
    with chromium() as browser, watched_page(browser) as page:
        for title, (address, selector) in PAGES.items():
            times = []
            for _ in range(REPEATS):
                page.goto(f"{console.url}/#roll?row=0")
                page.wait_for_selector("main .empty")
                times.append(page.evaluate(OPENING, [address, selector]))
            yield f"Page: {title}", in_words(statistics.median(times))


def request_times(console, end):
    def download(path, **params):
        with console.stream("GET", path, params=params) as response:
            return sum(map(len, response.raise_for_status().iter_bytes()))

    hour = {"since": (end - timedelta(hours=1)).isoformat(), "until": end.isoformat()}
    filters = {
        "the oldest page": {"after": 60},
        "one station": {"station": "loom-1"},
        "one class in one hour": {"label": "hole", **hour},
        "the commonest class on a station that never had it": {"label": "stain", "station": "loom-9"},
        "reviewed events": {"review": "confirmed"},
    }
    for title, params in filters.items():
        yield f"Feed: {title}", in_words(statistics.median(timed(download, "events", **params) for _ in range(REPEATS)))
    yield "Export: CSV of the longest roll", in_words(timed(download, "events.csv", roll=LONG_ROLL))
    yield "Export: CSV of all defects", in_words(timed(download, "events.csv"))
    yield "Export: reviewed images", in_words(timed(download, "reviewed.zip"))
    for title, row in {"the longest roll": LONG_ROLL, "the batch": BATCH}.items():
        event = console.read("events", roll=row, limit=1)[0]["row"]
        actions = ["dismiss", "undo"] * (REPEATS // 2)
        times = [timed(console.tell, f"events/{event}/review", action=action) for action in actions]
        yield f"One review in {title}", in_words(statistics.median(times))


def set_up_times(console, folder, photos, descriptor):
    """Half of the photos come singly, and half from a video."""

    def upload(kind, files, **params):
        for name, content in files.items():
            headers = {"Content-Type": "application/octet-stream"}
            path = f"products/1/{kind}"
            console.put(path, params={"name": name, **params}, content=content, headers=headers).raise_for_status()

    console.tell("products", name="twill", descriptor=descriptor)
    half = photos // 2
    files = {f"{seed}.png": cv2.imencode(".png", simulate_cloth(seed)[0])[1].tobytes() for seed in range(half)}
    yield "Set-up: uploading half of the photos", in_words(timed(upload, "photos", files))
    video = {"run.avi": video_of(folder, range(half, photos))}
    yield "Set-up: uploading the other half as a video", in_words(timed(upload, "videos", video, frames=half))
    yield "Set-up: sorting", in_words(timed(console.tell, "products/1/sort"))
    yield "Set-up: training", in_words(timed(console.tell, "products/1/train"))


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


def change_times(console, camera):
    """Each is timed until the station says that it runs the new model."""
    for seed in range(3):
        camera.show(chalked_cloth(seed))
    events = console.wait_for_events(3, station="line")
    for event in events:
        started_s = time.perf_counter()
        console.tell(f"events/{event['row']}/review", action="dismiss")
    model = console.tell("teach", model=events[0]["model"])["model"]
    (outcome,) = console.tell("push", parent=events[0]["model"], model=model)
    assert outcome["accepted"], outcome
    yield "From the last review to the new model running", in_words(time.perf_counter() - started_s)
    wait_until(lambda: model in [each["model"] for each in console.read("models")])
    change = {"station": "line", "camera": "top", "model": model, "threshold": 5}
    yield "From a new threshold to its model running", in_words(timed(console.tell, "threshold", **change))


def prune_objects(folder):
    with closing(Database(folder)) as database:
        while prune_some(database, 90, 1, now_ms()):
            pass


def measure(size, burst, model, descriptor):
    """Each figure by its title."""
    with tempfile.TemporaryDirectory() as scratch, Mosquitto(folder := Path(scratch)) as broker:
        end = fill(folder / "console", size)
        rows = {
            "Defects stored": f"{size.defects:,}",
            "Of those, in the longest roll": f"{size.long_roll:,}",
            "Of those, loose objects in one batch": f"{size.batch:,}",
            "Of those, reviewed": f"{size.reviews:,}",
            "Photos in set-up": f"{size.photos:,}",
            "The records' file": f"{(folder / 'console/console.sqlite').stat().st_size / 1e6:,.0f} MB",
        }
        key, port = folder / "bench.key", free_port()
        updates = {"public_keys": [generate_keys(key)]}
        options = ["--broker", broker.url, "--port", port, "--state-dir", folder / "console", "--key", key]

        @contextmanager
        def process_console():
            with (
                command(folder, "console", *options, "--models", model, name="console", port=port),
                Client(f"http://127.0.0.1:{port}") as client,
            ):
                client.timeout = None
                yield client

        camera = HandFedCamera()
        config = station_config(folder, broker.url, {"model": model, "silence_s": 3600}, updates=updates, monitoring={})
        with process_console() as console, running(config, top=camera):
            console.wait_for_station()
            rows |= set_up_times(console, folder, size.photos, descriptor)
            rows |= page_times(console)
            rows |= request_times(console, end)
            rows |= change_times(console, camera)
        rows |= storing_rates(broker, process_console, burst)
        return rows | {"Pruning all of the batch's objects": in_words(timed(prune_objects, folder / "console"))}


@click.command()
@click.option(
    "--events", type=click.IntRange(SMALL), default=1_000_000, help="How many defects the large records have."
)
@click.option("--burst", type=click.IntRange(10_000), default=30_000, help="How many events time the storing.")
@click.option("--descriptor", default="texture", help="Of the models that are trained and taught.")
def main(events, burst, descriptor):
    with tempfile.TemporaryDirectory() as scratch:
        photos, model = save_cloth_photos(Path(scratch, "photos"), TRAINING_PHOTOS), Path(scratch, "cloth.onnx")
        train(photos, model, Settings(descriptor=descriptor))
        small, large = (measure(Size.of(count), burst, model, descriptor) for count in (SMALL, events))
    print_table(["", "Small records", "Large records"], ([title, small[title], large[title]] for title in small))


if __name__ == "__main__":
    main()
