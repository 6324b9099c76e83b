"""What `train`, `calibrate` and `teach` catch when a tenth of the good photos are defects, at the default settings.

    python -m tests.benchmarks.strays CASES [--split development] [--draws N]

The strays, and the good photos for `calibrate` and `teach`, are those of the train split that a draw does not use.
"""

import argparse
import csv
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from tests.benchmarks.accuracy import inspect_all
from tests.benchmarks.case_folder import find_cases
from tests.benchmarks.tables import print_table
from trainer.data.example import Example
from trainer.selection.metrics import auroc
from trainer.workflows.calibrate import MIN_FRAMES, recalibrate
from trainer.workflows.teach import teach
from trainer.workflows.train import train

CALIBRATION_PHOTOS, TAUGHT_PHOTOS = 90, 18


def measure_draw(case, number, split, scratch):
    """Yields ((command, kind of set), figures)."""
    draw, rng = case.draws[number], np.random.default_rng(number)
    unused = [image for image, row in case.rows.items() if row["split"] == "train" and image not in draw]
    defects = rng.permutation([image for image in unused if not case.is_good(image)]).tolist()
    good = rng.permutation([image for image in unused if case.is_good(image)]).tolist()
    images = case.test if split == "test" else case.development(draw)
    bad = np.array([not case.is_good(image) for image in images])

    def scores_of(inspector):
        return np.array([inspection.score for inspection in inspect_all(inspector, case, images).values()])

    def figures(scores, threshold, strays):
        alarms = scores > threshold
        return alarms[bad].mean(), alarms[~bad].mean(), len(strays), auroc(scores[bad], scores[~bad])

    for kind, share in (("clean", 0), ("with strays", 1 / 9)):
        rows = [(image, case.rows[image]["labels"], case.rows[image]["group"]) for image in draw]
        rows += [(image, "good", image) for image in defects[: int(share * sum(map(case.is_good, draw)))]]
        with (scratch / "draw.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("image", "labels", "group"), *((case.folder / i, *rest) for i, *rest in rows)])
        saved = train(scratch / "draw.csv", scratch / f"{kind}.onnx")
        scores = scores_of(saved.inspector)
        yield ("train", kind), figures(scores, saved.inspector.info.threshold, saved.strays)
        if not share:
            clean_scores = scores
        if len(good) < MIN_FRAMES:
            continue

        (scratch / kind).mkdir()
        for image in (photos := good[:CALIBRATION_PHOTOS]) + defects[: int(share * len(photos))]:
            shutil.copy(case.folder / image, scratch / kind)
        done = recalibrate(scratch / "clean.onnx", scratch / kind, None, scratch / "new.onnx")
        yield ("calibrate", kind), figures(clean_scores, done.info.threshold, done.strays)

        photos = good[:TAUGHT_PHOTOS] + defects[: int(share * len(good[:TAUGHT_PHOTOS]))]
        examples = [Example(case.folder / image, ("good",), image) for image in photos]
        saved = teach(scratch / "clean.onnx", examples, scratch / "new.onnx").saved
        yield ("teach", kind), figures(scores_of(saved.inspector), saved.inspector.info.threshold, saved.strays)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--split", choices=["test", "development"], default="test")
    parser.add_argument("--draws", type=int, help="Use only the first so many.")
    arguments = parser.parse_args()
    cases, results = [case for case in find_cases(arguments.cases) if case.has_good], defaultdict(dict)
    for case in cases:
        for number in range(len(case.draws[: arguments.draws])):
            with tempfile.TemporaryDirectory() as scratch:
                for row, figures in measure_draw(case, number, arguments.split, Path(scratch)):
                    results[row].setdefault(case.name, []).append(figures)
    table = []
    for (command, kind), by_case in sorted(results.items()):
        means = {name: np.mean(draws, axis=0) for name, draws in by_case.items()}
        caught, alarms, strays, separation = np.mean(list(means.values()), axis=0)
        cells = [f"{means[case.name][0]:.0%}" if case.name in means else "" for case in cases]
        table.append(
            [f"`{command}`, {kind}", *cells, f"{caught:.1%}", f"{alarms:.1%}", f"{strays:.1f}", f"{separation:.3f}"]
        )
    print_table(["Defects caught", *(case.name for case in cases), "Mean", "False alarms", "Set aside", "AUROC"], table)


if __name__ == "__main__":
    main()
