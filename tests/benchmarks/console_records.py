"""Made-up records of any size, for the console's benchmark."""

import itertools
from contextlib import closing
from dataclasses import dataclass

from edge_runtime.events.picture import picture_of
from edge_runtime.events.state import ModelState
from edge_runtime.frames.annotate import save_png
from edge_runtime.mqtt.topics import topic
from tests.trainer.console.rig import Script, record
from trainer.console.learning.frames import Frames
from trainer.console.learning.reviews import Review, review_event
from trainer.console.records.database import Database, to_ms
from trainer.console.records.throughput import MINUTE_MS, add_throughput
from trainer.demo.cloth import simulate_cloth

STATIONS = 10
USUAL_ROLL_DEFECTS = 1000
LONG_ROLL, BATCH, USUAL_ROLL = 1, 2, 3
"""Their rows."""
MODEL = "0" * 16
LABELS = ("hole", "stain", "broken yarn", "stain")
PICTURE = dict(zip(("picture", "picture_box"), picture_of(simulate_cloth(0)[0][:144, :144], []), strict=True))


@dataclass(frozen=True)
class Size:
    """How many of each there are. `long_roll` and `batch` are part of `defects`."""

    defects: int
    long_roll: int
    batch: int
    reviews: int
    photos: int

    @classmethod
    def of(cls, defects):
        return cls(defects, defects // 10, defects // 10, defects // 500, min(2000, max(40, defects // 1000)))


def roll(script, name, count, labels=LABELS, **more):
    regions = [[{"box": (48, 48, 48, 48), "label": label, "score": 9.5}] for label in labels]
    defects = (
        {"along_mm": 700 * n, "labels": [found[0]["label"]], "regions": found, "score": 4 + n % 97 / 10, **more}
        for n, found in zip(range(count), itertools.cycle(regions))
    )
    return script.whole_roll(*defects, name=name, gaps=[{"from_mm": 0, "to_mm": 900}], length_mm=700 * count)


def batch(script, count):
    """Of defective loose objects, which each have two events."""
    gangue = {"roll": "A", "labels": ["gangue"], "verdict": "defect"}
    messages = [script.roll("start")]
    for _ in range(count):
        messages += [script.object(**gangue), script.defect(**gangue, object="lump")]
    return [*messages, script.roll("end", defects=count, gaps=0, objects=count)]


def fill(folder, size):
    """Store events as the console does. The last station never sees a stain, so that filters must search.

    Returns the time of the second station's last event.
    """
    scripts = [Script(f"loom-{number}") for number in range(STATIONS)]
    with closing(Database(folder)) as database:
        state = {"models": {"top": MODEL}, "settings": {"top": {"threshold": 4}}, "accepts_updates": False, "serial": 0}
        state = ModelState(station="loom-0", time=scripts[0].time, **state)
        record(database, [(topic("loom-0", "model", "state"), state.to_json().encode())])
        record(database, roll(scripts[0], "long", size.long_roll))
        record(database, batch(Script("belt"), size.batch))
        for number in range((size.defects - size.long_roll - size.batch) // USUAL_ROLL_DEFECTS):
            script = scripts[(number + 1) % STATIONS]
            labels = ["hole"] if script is scripts[-1] else LABELS
            record(database, roll(script, f"R-{number}", USUAL_ROLL_DEFECTS, labels))
        with database.writing() as db:
            for time_ms in range(to_ms(state.time), to_ms(scripts[0].time), MINUTE_MS):
                add_throughput(db, "loom-0", "top", MODEL, time_ms, seconds=60, mm=42_000)
        review(database, size.reviews)
    return scripts[1].time


def review(database, count):
    """Confirm and dismiss in turn, and give each review its frame."""
    frames = Frames(None, database)
    with database.writing() as db:
        rows = db.execute("SELECT row FROM events WHERE kind = 'defect' AND roll >= ? LIMIT ?", [USUAL_ROLL, count])
        for (row,), action in zip(rows.fetchall(), itertools.cycle(["confirm", "dismiss"])):
            event = review_event(db, row, Review(action=action), None)
            save_png(simulate_cloth(row)[0], frames.path(event))
            db.execute("UPDATE events SET frame_digest = ? WHERE row = ?", [f"{row:016}", row])
