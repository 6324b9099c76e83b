"""Loose objects through a real station and Mosquitto: `python -m tests.benchmarks.objects [BELT] [--good NAME]`.

BELT is a folder with photos/CLASS/, empty/, frames/ and truth.json, as `trainer.demo.lumps` writes them. Without it,
a simulated one is used.
"""

import json
import resource
import tempfile
import time
from pathlib import Path

import click
import cv2
import numpy as np

from edge_runtime import Inspector
from edge_runtime.cameras.capture import Capture
from edge_runtime.config.station import StationConfig
from edge_runtime.objects.tracker import ObjectTracker
from edge_runtime.station.station import run_station
from tests.benchmarks.tables import print_table
from tests.support.belts import events_by_object, is_blown
from tests.support.mosquitto import Collector, Mosquitto
from tests.support.plc import Plc
from tests.support.servers import wait_until
from tests.support.stations import running
from trainer.demo.lumps import SimulatedBelt, save_training_set
from trainer.selection.metrics import auroc
from trainer.workflows.train import Settings, train

VALVES, GATE_MM, SPEED_MM_PER_S = 16, 1200, 2000


class Bench:
    def __init__(self, belt, model, good, folder, broker):
        self.belt, self.model, self.good, self.folder, self.broker = belt, model, good, folder, broker
        truth = json.loads((belt / "truth.json").read_text())
        self.step, self.truth = truth["step_px"], truth["objects"]
        self.frames = [cv2.imread(str(path)) for path in sorted((belt / "frames").iterdir())]

    def config(self, name, source, camera=None, **sections):
        cameras = {"top": {"model": self.model, "source": source} | (camera or {})}
        table = {"station": name, "state_dir": self.folder / name, "broker": self.broker.config, "cameras": cameras}
        return StationConfig.checked(table | sections)

    def events(self, collector, name):
        collector.wait_for_status(name, "stopped")
        return events_by_object(collector.all(f"{name}/top/object"), self.truth, lambda frame: frame * self.step)

    def sorting(self):
        with Collector(self.broker.config) as collector:
            run_station(self.config("sorting", self.belt / "frames"))
            events, phantoms = self.events(collector, "sorting")
        judged = [
            (t["label"] != self.good, e[0]) for t, e in zip(self.truth, events, strict=True) if e and "score" in e[0]
        ]
        bad, scores = np.array([each for each, _ in judged]), np.array([event["score"] for _, event in judged])
        alarms = np.array([event["verdict"] == "defect" for _, event in judged])
        yield "Objects", len(events)
        yield "Reported exactly once", f"{np.mean([len(each) == 1 for each in events]):.1%}"
        yield "Phantoms", len(phantoms)
        yield "Not inspected", sum(bool(each) and each[0]["verdict"] == "not_inspected" for each in events)
        yield "Sorted right", f"{(alarms == bad).sum() / len(events):.1%}"
        yield "Caught; false alarms", f"{alarms[bad].mean():.1%}; {alarms[~bad].mean():.1%}"
        yield "AUROC", f"{auroc(scores[bad], scores[~bad]):.3f}"

    def valves(self):
        """A pixel is a millimetre. A valve hits an object if it is open as the object's centre passes over it."""
        height, width = self.frames[0].shape[:2]
        period_s, start = self.step / SPEED_MM_PER_S, []

        def camera():
            start.append(time.monotonic() + 0.5)
            for number, frame in enumerate(self.frames + self.frames[:2] * 15):
                time.sleep(max(0, (at_s := start[0] + number * period_s) - time.monotonic()))
                yield Capture(frame, time.monotonic(), at_s)
            start.append(None)
            while not time.sleep(0.02):
                yield None

        geometry = {"mm_per_pixel": 1, "speed_m_per_min": SPEED_MM_PER_S * 0.06, "gate_distance_mm": GATE_MM}
        with Plc() as plc, Collector(self.broker.config) as collector:
            with running(
                self.config("valves", "usb:0", geometry, reject=plc.settings | {"valves": VALVES}), top=camera
            ):
                wait_until(lambda: len(start) > 1, 600)
            hits = {"good": [], "defect": [], "not_inspected": []}
            for lump, events in zip(self.truth, self.events(collector, "valves")[0], strict=True):
                at_s = start[0] + (GATE_MM + height / 2 - lump["y"]) / SPEED_MM_PER_S
                hits[events[0]["verdict"] if events else "not_inspected"].append(
                    is_blown(plc, int(lump["x"] * VALVES / width), at_s)
                )
        yield (
            "Valves hit: judged defective; judged good",
            "; ".join(f"{np.mean(hits[each]):.1%}" for each in ("defect", "good")),
        )

    def speed(self, laps):
        judge, tracker, times = Inspector(self.model).objects, ObjectTracker(), []
        threads = cv2.getNumThreads()
        cv2.setNumThreads(1)
        for number, frame in enumerate(self.frames):
            start_s = time.thread_time()
            tracker.update(judge.find(frame), number)
            times.append(1000 * (time.thread_time() - start_s))
        cv2.setNumThreads(threads)
        yield "Finding and tracking, ms a frame: mean; empty belt", f"{np.mean(times):.2f}; {min(times):.2f}"
        for title, model in ("objects", self.model), ("whole frames", self._surface_model()):
            count = laps if title == "objects" else 1
            links = self.folder / title
            links.mkdir()
            for lap in range(count):
                for path in (self.belt / "frames").iterdir():
                    (links / f"{lap:04}-{path.name}").symlink_to(path.resolve())
            start_s = time.perf_counter()
            run_station(self.config(title, links, {"model": model}))
            rate = count / (time.perf_counter() - start_s)
            yield (
                f"Station, {title}: objects; frames a second",
                f"{rate * len(self.truth):.0f}; {rate * len(self.frames):.0f}",
            )
        yield (
            "Peak memory, MB, with the trainer and all frames",
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10,
        )

    def _surface_model(self):
        train(
            self.belt / "photos",
            model := self.folder / "surface.onnx",
            Settings(good=self.good, product="surface", scale=1),
        )
        return model


@click.command(help=__doc__)
@click.argument("belt", type=Path, required=False)
@click.option("--good", default="coal", show_default=True)
@click.option("--false-alarm-rate", default=0.05, show_default=True)
@click.option("--model", type=Path, help="Use this model, and train none.")
@click.option("--only", type=click.Choice(["sorting", "valves", "speed"]), multiple=True)
@click.option("--laps", default=10, show_default=True, help="How often the frames are run for the speed.")
def main(belt, good, false_alarm_rate, model, only, laps):
    with tempfile.TemporaryDirectory() as scratch, Mosquitto(folder := Path(scratch)) as broker:
        if belt is None:
            save_training_set(belt := folder / "belt", {"coal": 30, "gangue": 30})
            SimulatedBelt(np.random.default_rng(0).choice(["coal", "gangue"], 200).tolist()).save(belt)
        if model is None:
            settings = Settings(good=good, false_alarm_rate=false_alarm_rate, belt=belt / "empty")
            train(belt / "photos", model := folder / "model.onnx", settings)
        bench = Bench(belt, model, good, folder, broker)
        parts = {"sorting": bench.sorting, "valves": bench.valves, "speed": lambda: bench.speed(laps)}
        print_table(["Figure", "Value"], (row for name in only or parts for row in parts[name]()))


if __name__ == "__main__":
    main()
