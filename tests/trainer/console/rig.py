"""A console on a real broker, and made-up messages for it."""

import base64
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import cv2
import httpx

from edge_runtime.events.messages import Extent, Gap, ObjectEvent, Place, RollEvent, Sample, new_id
from edge_runtime.events.state import OutboxStats, Stats
from edge_runtime.mqtt.session import Received
from edge_runtime.mqtt.topics import topic
from tests.support.servers import PATIENCE_S, wait_until
from tests.support.spot_model import spot_frame
from tests.support.stations import defect
from trainer.console.config import ConsoleConfig
from trainer.console.records.storing import store
from trainer.console.server import serve
from trainer.demo.cloth import simulate_cloth

PATIENT_CAMERA = {"max_frame_age_s": 3600, "silence_s": 3600, "frozen_s": 0, "workers": 1}
INCH, YARD = 25.4, 914.4
JPEG = cv2.imencode(".jpg", spot_frame((20, 36)))[1].tobytes()
PICTURE = {"picture": base64.b64encode(JPEG).decode(), "picture_box": (0, 0, 64, 64)}


class Script:
    """Makes a station's messages as (topic, payload), numbered as a station would, and a second apart."""

    def __init__(self, station="line"):
        self.station = station
        self.time = datetime(2026, 3, 2, 8, tzinfo=UTC)
        self._numbers = Counter()

    def defect(self, along_mm=None, length_mm=10, width_mm=10, **fields):
        place = Place(along_mm=along_mm, across_mm=100, length_mm=length_mm, width_mm=width_mm)
        return self._message(defect(**fields, place=None if along_mm is None else place), "top", "defect")

    def sample(self, **fields):
        fields = dict(defect(**fields)) | {"verdict": "good", "labels": [], "threshold": 300}
        return self._message(Sample(**fields), "top", "sample")

    def extent(self, defect_id, along_mm, length_mm, **fields):
        place = Place(along_mm=along_mm, across_mm=100, length_mm=length_mm, width_mm=10)
        extent = Extent(**self._stamp(), camera="top", defect=defect_id, place=place, **{"roll": "A"} | fields)
        return self._message(extent, "top", "extent")

    def object(self, **fields):
        usual = {"camera": "top", "frame": 7, "model": "0" * 16, "size_px": 20, "box": (0, 0, 20, 20)}
        verdict = {"verdict": "good", "labels": [], "score": 1}
        return self._message(ObjectEvent(**self._stamp(), **usual | verdict | fields), "top", "object")

    def stats(self, roll=None, depth=0, after_s=1):
        self.time += timedelta(seconds=after_s)
        outbox = OutboxStats(depth=depth, bytes=0, events_lost=0, pictures_dropped=0, disk_full=False)
        stats = Stats(station=self.station, time=self.time, roll=roll, cameras={}, outbox=outbox, warnings=[])
        return topic(self.station, "stats"), stats.to_json().encode()

    def gap(self, **fields):
        usual = {
            "camera": "top",
            "reason": "black",
            "detail": "The lamp is out.",
            "until": self.time + timedelta(seconds=2),
            "frames": 3,
        }
        return self._message(Gap(**self._stamp(), **usual | fields), "top", "gap")

    def roll(self, action, roll="A", **fields):
        return self._message(RollEvent(**self._stamp(), action=action, roll=roll, **fields), "roll")

    def whole_roll(self, *defects, name="A", gaps=(), length_mm=130 * YARD, width_mm=45 * INCH):
        """`defects` and `gaps` are the fields of each."""
        return [
            self.roll("start", name, width_mm=width_mm),
            *(self.defect(roll=name, **fields) for fields in defects),
            *(self.gap(roll=name, **fields) for fields in gaps),
            self.roll("end", name, width_mm=width_mm, length_mm=length_mm, defects=len(defects), gaps=len(gaps)),
        ]

    def forget_numbers(self):
        """As a station with a new outbox does."""
        self._numbers.clear()

    def _stamp(self):
        return {"id": new_id(), "station": self.station, "time": self.time}

    def _message(self, event, *levels):
        self.time += timedelta(seconds=1)
        self._numbers[levels] += 1
        change = {"station": self.station, "time": self.time, "sequence": self._numbers[levels]}
        return topic(self.station, *levels), event.model_copy(update=change).to_json().encode()


def record(database, messages, preview_bytes=2**30):
    """Store messages as the listener would."""
    store(database, [Received(*message, False, lambda: None) for message in messages], preview_bytes)


def video_of(folder, seeds):
    """The content of a lossless AVI, with a frame of simulated cloth for each seed."""
    writer = cv2.VideoWriter(str(folder / "cloth.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 10, (256, 256))
    for seed in seeds:
        writer.write(simulate_cloth(seed)[0])
    writer.release()
    return (folder / "cloth.avi").read_bytes()


class Client(httpx.Client):
    def __init__(self, url):
        super().__init__(base_url=f"{url}/api", trust_env=False, timeout=PATIENCE_S)
        self.url = url

    def read(self, path, **params):
        return self.get(path, params=params).raise_for_status().json()

    def tell(self, path, **body):
        response = self.post(path, json=body)
        assert response.is_success, response.text
        return response.json()

    def refusal(self, path, **body):
        response = self.post(path, json=body)
        assert response.is_client_error, response.text
        return response.json()["error"]

    def wait_for_events(self, count, **params):
        """The events, newest first, once there are `count`."""
        return wait_until(lambda: len(found := self.read("events", limit=2000, **params)) >= count and found)

    def roll(self, action, name=None, **fields):
        return self.tell("rolls", station="line", command={"action": action, "roll": name, **fields})

    def wait_for_report(self, row=1):
        """A roll's report, once it is no longer running."""
        wait_until(lambda: [each for each in self.read("rolls") if each["row"] == row and "score" in each["grade"]])
        return self.read(f"rolls/{row}")

    def wait_for_station(self, status="online"):
        def station():
            return next((each for each in self.read("live")["stations"] if each["status"] == status), None)

        wait_until(lambda: station() and station()["cameras"] and station()["cameras"][0]["model"])
        return station()


@contextmanager
def open_console(broker_config, folder, **settings):
    with serve(ConsoleConfig(broker_config, folder / "console", **settings)) as url, Client(url) as client:
        yield client
