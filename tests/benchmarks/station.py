"""Benchmarks of the whole station, against a real Mosquitto on loopback. Run them on a quiet machine.

    python -m tests.benchmarks.station all MODEL.onnx FRAMES

FRAMES is a folder or a video that suits the model, with some defects in it.
"""

import itertools
import logging
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path

import click
import numpy as np

from edge_runtime import Inspector
from edge_runtime.cameras.capture import Capture, just_arrived
from edge_runtime.config.station import MonitoringConfig, StationConfig
from edge_runtime.events.reading import parse
from edge_runtime.frames.annotate import save_png
from edge_runtime.frames.files import stored_frames
from edge_runtime.mqtt.subscriber import Subscriber
from edge_runtime.station.station import run_station
from tests.support.cloth import new_cloth
from tests.support.mosquitto import Collector, Mosquitto
from tests.support.servers import wait_until
from tests.support.spot_model import spot_frame
from tests.support.stations import SPOT, running, write_frames, write_model

FRAMES_IN_MEMORY = 200
SPAWN = multiprocessing.get_context("spawn")


def listen(broker, ready, done, results):
    """In a process of its own, as a subscriber is. Returns each defect's station, sequence, frame and delay."""
    arrivals = []
    with Subscriber(broker, ["beltsight/+/+/defect"], "benchmark") as subscriber:
        ready.set()
        while (received := subscriber.receive(1)) or not done.is_set():
            if received:
                now = datetime.now().astimezone()
                received.acknowledge()
                event = parse(received.topic, received.payload)
                arrivals.append((event.station, event.sequence, event.frame, (now - event.time).total_seconds()))
    results.put(arrivals)


class Bench:
    def __init__(self, folder, broker):
        self.folder, self.broker, self.arrivals = folder, broker, []

    def config(self, model, source, station="bench", **camera):
        cameras = {"top": {"model": model, "source": source, "silence_s": 600, **camera}}
        return StationConfig(
            station=station, state_dir=self.folder / station, broker=self.broker.config, cameras=cameras
        )


@contextmanager
def bench():
    """A broker and a subscriber. `arrivals` is filled at the end of the block."""
    ready, done, results = SPAWN.Event(), SPAWN.Event(), SPAWN.Queue()
    with tempfile.TemporaryDirectory() as folder, Mosquitto(Path(folder)) as broker:
        SPAWN.Process(target=listen, args=(broker.config, ready, done, results), daemon=True).start()
        ready.wait()
        yield (setup := Bench(Path(folder), broker))
        done.set()
        setup.arrivals = results.get()


def load(source):
    return [stored.read() for stored in itertools.islice(stored_frames(source), FRAMES_IN_MEMORY)]


def replay(frames, count):
    """A source that hands over decoded frames as fast as they are taken."""

    def source():
        for frame in itertools.islice(itertools.cycle(frames), count):
            yield Capture(frame, time.monotonic(), time.monotonic(), recording_s=0)

    return source


def paced(frames, count, rate_hz, finished):
    """A live source. It appends to `finished` a second after its last frame."""

    def source():
        time.sleep(1)  # for the connection to the broker
        start_s = time.monotonic()
        for index, frame in enumerate(itertools.islice(itertools.cycle(frames), count)):
            time.sleep(max(0, start_s + index / rate_hz - time.monotonic()))
            yield just_arrived(frame, 0)
        time.sleep(1)
        finished.append(True)
        while True:
            time.sleep(0.05)
            yield None

    return source


def latency(model, source, count):
    """From a defective frame's arrival to a subscriber, beside the bare model at the same pace."""
    inspector = Inspector(model)
    frames = [frame for frame in load(source) if inspector.inspect(frame).verdict == "defect"]
    if not frames:
        raise click.ClickException(f"The model finds no defect in {source}.")
    started_s = time.perf_counter()
    inspector.inspect(frames[0])
    rate_hz = min(50, 0.4 / (time.perf_counter() - started_s))
    bare_ms, finished = [], []
    for capture in itertools.islice(paced(frames, count, rate_hz, [])(), count):
        inspector.inspect(capture.content)
        bare_ms.append((time.monotonic() - capture.arrived_s) * 1000)
    with (
        bench() as setup,
        running(setup.config(model, "usb:0", frozen_s=0), top=paced(frames, count, rate_hz, finished)),
    ):
        wait_until(lambda: finished or time.sleep(0.5), timeout_s=60 + 2 * count / rate_hz)
    bare = np.percentile(bare_ms, [50, 99])
    whole = np.percentile([arrival[3] * 1000 for arrival in setup.arrivals], [50, 99])
    yield "Inference alone, median and p99", f"{bare[0]:.1f} and {bare[1]:.1f} ms"
    name = f"Frame to subscriber, median and p99 ({len(setup.arrivals)} events at {rate_hz:.0f} a second)"
    yield name, f"{whole[0]:.1f} and {whole[1]:.1f} ms"


def rate(model, source, count):
    """The station's frame rate on decoded frames, beside the bare model's on as many threads."""
    frames, inspector, cores = load(source), Inspector(model), len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(inspector.inspect, frames[: 2 * cores]))
        started_s = time.perf_counter()
        list(pool.map(inspector.inspect, itertools.islice(itertools.cycle(frames), count)))
        bare_hz = count / (time.perf_counter() - started_s)
    first_s = []

    def timed_source():
        first_s.append(time.perf_counter())
        return replay(frames, count)()

    with bench() as setup:
        summary = run_station(setup.config(model, source, workers=cores), sources={"top": timed_source})
        station_hz = count / (time.perf_counter() - first_s[0])
    yield f"Bare model, {cores} threads", f"{bare_hz:.0f} frames/s"
    name = f"Station, {summary.defects / count:.0%} of frames defective"
    yield name, f"{station_hz:.0f} frames/s ({station_hz / bare_hz:.0%})"


def overlap(model, _source, count):
    """CPU time on a simulated web whose frames overlap by 80%, for a model of simulated cloth, start-up left out."""
    width, height = Inspector(model).info.camera_size
    yield from _overlap(model, width, height, count)
    yield from _overlap(model, 8 * width, height, count // 4)


def _overlap(model, width, height, count):
    step = height // 5
    web = new_cloth(0, size=(width, height + count * step))
    belt = {"mm_per_pixel": 1, "direction": "up", "frame_size": [width, height]}

    def frames_per_cpu_s(**camera):
        marks_s = []

        def web_source():
            marks_s.append(time.process_time())
            for index in range(count):
                yield Capture(web[index * step :][:height], time.monotonic(), time.monotonic(), recording_s=index / 10)
            marks_s.append(time.process_time())

        with bench() as setup:
            config = setup.config(model, setup.folder / "frames", frame_rate_hz=10, workers=1, **belt, **camera)
            write_frames(setup.folder / "frames", ".")
            run_station(config, sources={"top": web_source})
        return count / (marks_s[1] - marks_s[0])

    for name, travel in {
        "comparing frames": {"speed_m_per_min": step * 0.6},
        "an encoder": {"mm_per_frame": step},
    }.items():
        every, once = (frames_per_cpu_s(inspect_every_frame=each, **travel) for each in (True, False))
        result = f"{once:.0f} frames a CPU second, {once / every:.1f} times as with every frame"
        yield f"80% overlap of {width} x {height}, by {name}", result


def files(model, source, _count):
    """FRAMES from disk to the broker's last acknowledgement, with the model's loading and the decoding."""
    pixels = sum(np.prod(stored.read().shape[:2]) for stored in stored_frames(source))
    with bench() as setup:
        started_s = time.perf_counter()
        summary = run_station(setup.config(model, source))
        seconds = time.perf_counter() - started_s
    name = f"{source.name}: {summary.inspected} frames decoded, inspected and published, {summary.defects} defective"
    yield name, f"{pixels / seconds / 1e6:.1f} Mpixel/s, {summary.inspected / seconds:.0f} frames/s"


def folder(_model, _source, count):
    """A watched folder of many files, with a tiny model: the backlog, a restart, a new file, and the idle load."""
    with bench() as setup, Collector(setup.broker.config) as collector:
        drop = write_frames(setup.folder / "drop", "." * 100)
        contents = [path.read_bytes() for path in sorted(drop.iterdir())]
        for number in range(len(contents), count):
            (drop / f"{number:07}.png").write_bytes(contents[number % len(contents)])
        config = setup.config(write_model(setup.folder), f"watch:{drop}")
        config = config.model_copy(update={"monitoring": MonitoringConfig(interval_s=0.5)})

        def delay_s(number):
            started_s = time.monotonic()
            save_png(spot_frame(SPOT, seed=number), drop / f"new-{number}.png")
            wait_until(lambda: len(collector.all("defect")) > number)
            return time.monotonic() - started_s

        with running(config):
            started_s = time.monotonic()
            wait_until(
                lambda: time.sleep(0.2) or any(each["inspected"] == count for each in collector.all("top/status")),
                timeout_s=3600,
            )
            backlog_s = time.monotonic() - started_s
        with running(config):
            restart_s, delays_s = delay_s(0), [time.sleep(1) or delay_s(number) for number in range(1, 10)]
            time.sleep(3)
            busy_s = time.process_time()
            time.sleep(10)
            load = (time.process_time() - busy_s) / 10
    yield f"A watched folder of {count} files: the backlog", f"{count / backlog_s:.0f} files/s"
    yield "From a restart to the first new file's event", f"{restart_s:.1f} s"
    yield "From a new file to its event, median", f"{np.median(delays_s):.2f} s"
    yield "Idle", f"{load:.0%} of a core"


def memory(model, source, count):
    """Resident memory after a tenth, a half and all of the frames."""
    frames, sizes_mb = load(source), []

    def measuring_source():
        for index, capture in enumerate(replay(frames, count)(), start=1):
            yield capture
            if index in (count // 10, count // 2, count):
                sizes_mb.append(int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20)

    with bench() as setup:
        summary = run_station(setup.config(model, source), sources={"top": measuring_source})
    name = f"Memory after {count // 10}, {count // 2} and {count} frames ({summary.defects} events)"
    yield name, ", ".join(f"{size:.0f}" for size in sizes_mb) + " MiB"


def fleet(_model, _source, count, stations=50):
    """Simulated stations, as threads with a tiny model, and a broker that restarts half-way."""
    frames, finished = [spot_frame(SPOT, seed=seed) for seed in range(2)], []
    with bench() as setup, ExitStack() as stack:
        model = write_model(setup.folder)
        configs = [setup.config(model, "usb:0", f"s{n}", workers=1, max_frame_age_s=60) for n in range(stations)]
        runs = [stack.enter_context(running(config, top=paced(frames, count, 5, finished))) for config in configs]
        time.sleep(count / 5 / 2)
        setup.broker.stop()
        setup.broker.start()
        wait_until(lambda: len(finished) == stations or time.sleep(0.5), timeout_s=600)
        time.sleep(5)
    made, received = sum(run.result().defects for run in runs), {arrival[:2] for arrival in setup.arrivals}
    name = f"{stations} simulated stations and a broker restart"
    yield name, f"{made} events, {made - len(received)} lost, {len(setup.arrivals) - len(received)} duplicates"


BENCHMARKS = {latency: 1000, rate: 5000, overlap: 1000, files: 0, folder: 200_000, memory: 200_000, fleet: 200}


@click.command(help=__doc__)
@click.argument("which", type=click.Choice(["all", *(each.__name__ for each in BENCHMARKS)]))
@click.argument("model", type=click.Path(exists=True, path_type=Path))
@click.argument("frames", type=click.Path(exists=True, path_type=Path))
@click.option("--count", type=int, help="Frames to run, in place of each benchmark's own number.")
def main(which, model, frames, count):
    logging.disable(logging.WARNING)
    click.echo("| Measure | Result |\n|---|---|")
    for benchmark, usual_count in BENCHMARKS.items():
        if which in ("all", benchmark.__name__):
            for name, result in benchmark(model, frames, count or usual_count):
                click.echo(f"| {name} | {result} |")


if __name__ == "__main__":
    main()
