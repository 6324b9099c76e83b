"""Time per frame beside the peers, and the time and memory that training takes.

python -m tests.benchmarks.speed frames [--peers FOLDER] [--case CASE]
python -m tests.benchmarks.speed commands
python -m tests.benchmarks.speed large
python -m tests.benchmarks.speed parts

FOLDER is from `tests.benchmarks.peers export`, and needs `pip install openvino`. Images are simulated, but for the
good test images of CASE, which must be 256 x 256. Those are timed on a model of its first draw.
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
from tests.benchmarks.accuracy import read, trained
from tests.benchmarks.case_folder import Case
from tests.benchmarks.tables import print_table
from tests.support.boards import board, save_all
from tests.support.programs import BELTSIGHT
from trainer.demo.cloth import DEFECTS, simulate_cloth
from trainer.workflows.train import Settings, train

DESCRIPTORS = ("balanced", "accurate", "fast", "texture")
SMALL, WIDE, LARGE = (256, 256), (4096, 256), (2560, 1920)
ROUNDS, ROUND_S = 3, 0.3
GOOD_FRAMES = {SMALL: 64, WIDE: 4, LARGE: 1}
"""A cascade's time differs from window to window, so it is averaged over so many frames."""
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


def peer_calls(folder):
    """Yields each peer's name, a call that runs it on one thread in float32, and its file."""
    import openvino

    image = np.random.default_rng(0).standard_normal((1, 3, *SMALL), "f")
    for path in sorted(folder.glob("*.onnx")):
        session = open_session(path.read_bytes(), path.name)
        yield path.stem, partial(session.run, None, {session.get_inputs()[0].name: image}), path
        if path.stem == "PaDiM":
            settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
            yield "PaDiM under OpenVINO", partial(openvino.Core().compile_model(path, "CPU", settings), image), path


def time_frames(scratch, options):
    calls, counts, files = {}, {}, {}

    def add(key, inspector, frames):
        calls[key], counts[key] = lambda: list(map(inspector.inspect, frames)), len(frames)

    for name, call, path in peer_calls(options.peers) if options.peers else ():
        calls[name, "case"], calls[name, SMALL], files[name] = call, call, path
    grey, colour = photos(scratch / "grey", 50), photos(scratch / "colour", 50, grey=False)
    good = {size: [cloth(9000 + n, size=size) for n in range(count)] for size, count in GOOD_FRAMES.items()}
    for name in DESCRIPTORS:
        files[name] = scratch / f"{name}.onnx"
        one, two = train(grey, files[name], Settings(descriptor=name)).inspector, Inspector(files[name], threads=2)
        in_colour = train(colour, scratch / "colour.onnx", Settings(descriptor=name)).inspector
        add((name, "defect"), one, [cloth(9000, DEFECTS)])
        add((name, "colour"), in_colour, [cloth(9000 + n, grey=False) for n in range(GOOD_FRAMES[SMALL])])
        for size, frames in good.items():
            add((name, size), one, frames)
            add((name, size, 2), two, frames)
        if case := options.case:
            frames = [read(case, image, name) for image in case.test if case.is_good(image)]
            add((name, "case"), trained(case, case.draws[0], name), frames)
    ms = {key: time / counts.get(key, 1) for key, time in milliseconds(calls).items()}
    kinds = {SMALL: "Good, ms", "colour": "Good, in colour, ms", "defect": "Three defects, ms"}
    kinds |= {"case": f"Good {options.case.name}, ms"} if options.case else {}
    compared = "case" if options.case else SMALL
    print_table(
        ["Model", *kinds.values(), "Times PaDiM's speed", "File, MB"],
        [
            [
                name,
                *(f"{ms[name, kind]:.3g}" if (name, kind) in ms else "" for kind in kinds),
                f"{ms['PaDiM', compared] / ms[name, compared]:.3g}" if options.peers else "",
                f"{path.stat().st_size / 1e6:.1f}",
            ]
            for name, path in files.items()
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


def time_commands(scratch, _options):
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


def time_large_training(scratch, _options):
    def rows():
        for count, size in ((5000, SMALL), (96, LARGE)):
            data = photos(scratch / "photos", count, size)
            yield (
                f"`train`, {count} photos of {size[0]} x {size[1]}",
                *run(*BELTSIGHT, "train", data, "-o", scratch / "m.onnx"),
            )
            shutil.rmtree(data)

    print_table(["Command", "Seconds", "Peak memory, MB"], rows())


def time_parts(scratch, _options):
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
    parser.add_argument("--case", type=Case)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[arguments.part](Path(folder), arguments)
