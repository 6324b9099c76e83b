"""Whether ten minutes of simulated cloth give a threshold that holds one false alarm in 100 m.

    python -m tests.benchmarks.line_rate [RUNS]

Each run sets a threshold, which is then tried on all the other runs, and on simulated defects.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from edge_runtime import Inspector
from trainer.demo.cloth import DEFECTS, save_cloth_photos, simulate_cloth
from trainer.workflows.line_rate import LineRun, Pace, PlantRate, threshold_for
from trainer.workflows.train import Settings, train

RATE, PACE = PlantRate(1, "100m"), Pace(frame_length_mm=128)  # 256 pixels of 0.5 mm
FRAMES = round(10 * 30_000 / 128)  # ten minutes at 30 m a minute


def main(count=8):
    with tempfile.TemporaryDirectory() as folder:
        photos = save_cloth_photos(Path(folder, "photos"), {"good": 30, **dict.fromkeys(DEFECTS, 3)})
        train(photos, model := Path(folder, "cloth.onnx"), Settings(descriptor="texture"))
        inspector = Inspector(model)

    def scores(first, frames, defects=()):
        return np.array([inspector.inspect(simulate_cloth(first + n, defects)[0]).score for n in range(frames)])

    runs = [LineRun(scores(10_000 * (number + 100), FRAMES), PACE) for number in range(count)]
    defects = np.concatenate([scores(1000 * (number + 1), 50, [name]) for number, name in enumerate(DEFECTS)])
    print(
        "| Threshold from | Threshold | Tried on | False alarms for each 100 m | Defects caught |\n" + "|---" * 5 + "|"
    )
    rows = [("Training", inspector.info.threshold, runs)] + [
        (f"Run {number + 1}", threshold_for(run, RATE).threshold, runs[:number] + runs[number + 1 :])
        for number, run in enumerate(runs)
    ]
    for name, threshold, others in rows:
        amount, alarms = sum(run.amount("100m") for run in others), sum(len(run.alarms(threshold)) for run in others)
        caught = f"{(defects > threshold).sum()} of {len(defects)}"
        print(f"| {name} | {threshold:.2f} | {100 * amount:,.0f} m | {alarms / amount:.2f} | {caught} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
