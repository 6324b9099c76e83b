"""Time per frame beside the peers, and the time and memory that training takes. All images are simulated.

python -m tests.benchmarks.speed frames [--peers FOLDER]      FOLDER is from `tests.benchmarks.peers export`
python -m tests.benchmarks.speed commands
python -m tests.benchmarks.speed large
python -m tests.benchmarks.speed parts
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from edge_runtime import Inspector
from edge_runtime.frames.annotate import save_png
from edge_runtime.model.session import open_session
from tests.benchmarks.tables import print_table
from tests.support.boards import board, save_all
from tests.support.programs import BELTSIGHT
from trainer.demo.cloth import DEFECTS, simulate_cloth
from trainer.workflows.train import Settings, train

DESCRIPTORS = ("balanced", "accurate", "fast", "texture")
SMALL, WIDE, LARGE = (256, 256), (4096, 256), (2560, 1920)
ROUNDS, ROUND_S = 20, 0.1
PEAK_MEMORY = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
"""From a small process of its own, since a child starts with its parent's peak."""


def cloth(seed, defects=(), size=SMALL, grey=True):
    frame = simulate_cloth(seed, defects, size)[0]
    return cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) if grey else frame


def photos(folder, count, size=SMALL, grey=True, seed=0):
    """One in five has a defect."""
    for number in range(count):
        defects = [] if number % 5 else [DEFECTS[number // 5 % len(DEFECTS)]]
        save_png(cloth(seed + number, defects, size, grey), folder / "".join(defects or ["good"]) / f"{number}.png")
    return folder


def milliseconds(calls):
    """The median time of each call. They take turns, so that a slow moment of the machine falls on all alike."""
    times = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            deadline = time.perf_counter() + ROUND_S
            while (start := time.perf_counter()) < deadline:
                call()
                times[name].append(1000 * (time.perf_counter() - start))
    return {name: median(each) for name, each in times.items()}


def run(*arguments):
    """A command's seconds and peak megabytes."""
    start = time.perf_counter()
    peak_kb = subprocess.check_output([sys.executable, "-S", "-c", PEAK_MEMORY, *map(str, arguments)])
    return f"{time.perf_counter() - start:.2f}", round(int(peak_kb) / 1000)


def time_frames(scratch, peers):
    calls, sizes = {}, {}
    for path in sorted(peers.glob("*.onnx")) if peers else ():
        session = open_session(path.read_bytes(), path.name)
        feed = {session.get_inputs()[0].name: np.random.default_rng(0).standard_normal((1, 3, *SMALL), "f")}
        calls[path.stem, "good"], sizes[path.stem] = partial(session.run, None, feed), path.stat().st_size
    grey, colour = photos(scratch / "grey", 50), photos(scratch / "colour", 50, grey=False)
    for name in DESCRIPTORS:
        model = scratch / f"{name}.onnx"
        one = train(grey, model, Settings(descriptor=name)).inspector
        in_colour = train(colour, scratch / "colour.onnx", Settings(descriptor=name)).inspector
        sizes[name] = model.stat().st_size
        calls[name, "good"] = partial(one.inspect, cloth(9000))
        calls[name, "defect"] = partial(one.inspect, cloth(9000, DEFECTS))
        calls[name, "colour"] = partial(in_colour.inspect, cloth(9000, grey=False))
        for size in (SMALL, WIDE, LARGE):
            frame, two = cloth(9000, size=size), Inspector(model, threads=2)
            calls[name, size], calls[name, size, 2] = partial(one.inspect, frame), partial(two.inspect, frame)
    ms = milliseconds(calls)
    print_table(
        ["Model", "Good, ms", "Three defects, ms", "Good, in colour, ms", "Times PaDiM's speed", "File, MB"],
        [
            [
                name,
                *(f"{ms[name, kind]:.3g}" if (name, kind) in ms else "" for kind in ("good", "defect", "colour")),
                f"{ms['PaDiM', 'good'] / ms[name, 'good']:.3g}" if peers else "",
                f"{size / 1e6:.1f}",
            ]
            for name, size in sizes.items()
        ],
    )
    save_png(cloth(9000, size=LARGE), scratch / "large.png")
    print_table(
        ["Mpixel/s (gain from a second thread)", *(f"{w} x {h}" for w, h in (SMALL, WIDE, LARGE)), "Peak memory, MB"],
        [
            [
                name,
                *(
                    f"{np.prod(size) / ms[name, size] / 1000:.3g} ({ms[name, size] / ms[name, size, 2]:.1f}x)"
                    for size in (SMALL, WIDE, LARGE)
                ),
                run(*BELTSIGHT, "classify", scratch / f"{name}.onnx", scratch / "large.png")[1],
            ]
            for name in DESCRIPTORS
        ],
    )


def time_commands(scratch, _peers):
    def rows():
        yield "`--help`", *run(*BELTSIGHT, "--help")
        yield "`--version`", *run(*BELTSIGHT, "--version")
        yield "`demo`", *run(*BELTSIGHT, "demo", "--folder", scratch / "demo")
        for count in (50, 500):
            model, out = scratch / f"{count}.onnx", ("-o", scratch / "out.onnx")
            data, unseen = photos(scratch / f"a{count}", count), photos(scratch / f"b{count}", count, seed=10_000)
            new = photos(scratch / f"c{count}", count // 5, seed=20_000)
            yield f"`train`, {count} photos", *run(*BELTSIGHT, "train", data, "-o", model)
            yield f"`teach`, {count // 5} more", *run(*BELTSIGHT, "teach", model, new, *out)
            yield f"`evaluate`, {count} photos", *run(*BELTSIGHT, "evaluate", model, unseen)
            yield f"`calibrate`, {count * 4 // 5} photos", *run(*BELTSIGHT, "calibrate", model, unseen / "good", *out)
            for threads in (1, 2):
                title = f"`classify --threads {threads}`, {count} photos"
                yield title, *run(*BELTSIGHT, "classify", model, unseen, "--threads", threads)

    print_table(["Command", "Seconds", "Peak memory, MB"], rows())


def time_large_training(scratch, _peers):
    def rows():
        for count, size in ((5000, SMALL), (96, LARGE)):
            data = photos(scratch / "photos", count, size)
            yield (
                f"`train`, {count} photos of {size[0]} x {size[1]}",
                *run(*BELTSIGHT, "train", data, "-o", scratch / "m.onnx"),
            )
            shutil.rmtree(data)

    print_table(["Command", "Seconds", "Peak memory, MB"], rows())


def time_parts(scratch, _peers):
    """Boards of 1024 x 1024, beside a 256 x 256 surface, whose speed against the peers `frames` gives."""

    def large(seed, fault=None):
        return np.ascontiguousarray(board(seed, fault=fault, zoom=8)[128:-128, 128:-128])

    save_all(scratch / "boards/good", map(large, range(20)))
    save_all(scratch / "boards/missing", (large(seed, "missing") for seed in range(20, 25)))
    surface = train(photos(scratch / "cloth", 25, grey=False), scratch / "cloth.onnx").inspector
    calls, rows = {"256 x 256 cloth": partial(surface.inspect, cloth(9000, grey=False))}, {}
    for options in ("", "--descriptor fast", "--descriptor accurate", "--product surface"):
        model, name = scratch / "board.onnx", f"`{options}`" if options else "Default"
        cost = run(*BELTSIGHT, "train", scratch / "boards", "-o", model, *options.split())
        calls[name], rows[name] = (
            partial(Inspector(model).inspect, large(99)),
            [*cost, f"{model.stat().st_size / 1e6:.1f}"],
        )
    print_table(
        ["Model", "A frame, ms", "Training, seconds", "Its peak memory, MB", "File, MB"],
        [[name, f"{ms:.3g}", *rows.get(name, [""] * 3)] for name, ms in milliseconds(calls).items()],
    )


if __name__ == "__main__":
    parts = {"frames": time_frames, "commands": time_commands, "large": time_large_training, "parts": time_parts}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--peers", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[arguments.part](Path(folder), arguments.peers)
