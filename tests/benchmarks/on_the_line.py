"""What a station makes of real cases: sizes, the wrong product, and what a run of the line gains.

    python -m tests.benchmarks.on_the_line CASES

Each case has the default model of its first draw. Its run of the line is the train split's good photos that the draw
does not use, with one defect for every twenty of them.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from edge_runtime.belt.marks import measure
from edge_runtime.config.camera import CameraConfig
from edge_runtime.station.judging import judge_frame
from tests.benchmarks.accuracy import inspect_all, overlap, read, trained
from tests.benchmarks.case_folder import find_cases
from tests.benchmarks.catching import catching
from tests.benchmarks.tables import print_table

CAMERA = CameraConfig(source="usb:0")
FOREIGN_FRAMES, REVIEWED = 10, 20


def sizes(case, inspector, images):
    """(labelled, by the model's box, measured), of the longer side of each defect that the best region is on."""
    for image in images:
        pixels = inspector.info.frame.prepare(read(case, image, ""))
        found = judge_frame(inspector, pixels, CAMERA)
        for region in found.inspection.regions[:1]:
            if boxes := [box for box in case.boxes(image) if overlap(box, region.box)]:
                mark = measure(pixels, found.extents.get(region.box, region.box), (0, 0, *pixels.shape[1::-1]))
                yield max(max(box[2:]) for box in boxes), max(region.box[2:]), max(mark[2:])


def size_row(case, inspector, images):
    labelled, *others = np.array(list(sizes(case, inspector, filter(case.boxes, images)))).T
    within = [np.count_nonzero(abs(each - labelled) <= np.maximum(3, 0.2 * labelled)) for each in others]
    return [case.name, len(labelled), *within, sum(others[1] < labelled / 2), sum(others[1] > labelled * 2)]


def foreign_share(inspector, case, images):
    """The share of these images that the model takes for another product, once they have its frames' format."""
    frames = (cv2.imread(case.folder / image, int(inspector.info.frame.channels == 3)) for image in images)
    frames = (cv2.resize(frame, inspector.info.frame_size, interpolation=cv2.INTER_AREA) for frame in frames)
    return np.mean([judge_frame(inspector, frame, CAMERA).is_foreign for frame in frames])


def gain_row(case, inspector, images):
    """The run's highest frames are reviewed, and its other frames taken as good, defects among them included."""
    draw = case.draws[0]
    run = [image for image, row in case.rows.items() if row["split"] == "train" and image not in draw]
    good, defects = list(filter(case.is_good, run)), [image for image in run if not case.is_good(image)]
    run = good + np.random.default_rng(0).permutation(defects).tolist()[: round(0.05 * len(good))]
    found = inspect_all(inspector, case, run)
    reviewed = sorted(run, key=lambda image: -found[image].score)[:REVIEWED]
    unseen = [image for image in run if image not in reviewed and not case.is_good(image)]
    row = [len(run), len(unseen)]
    for model in inspector, trained(case.with_labels(dict.fromkeys(unseen, "good")), draw + run, "balanced"):
        scores = [each.score for each in inspect_all(model, case, images).values()]
        row += catching(scores, [not case.is_good(image) for image in images], model.info.threshold).values()
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    cases = [case for case in find_cases(parser.parse_args().cases) if case.has_good]
    sized, foreign, gains = [], [], []
    for case in cases:
        inspector = trained(case, case.draws[0], "balanced")
        if any(map(case.boxes, case.test)):
            sized.append(size_row(case, inspector, case.test))
        shown = [(case, [image for image in case.test if not case.is_good(image)])]
        shown += [(other, list(filter(other.is_good, other.test))[::5][:FOREIGN_FRAMES]) for other in cases]
        foreign.append([case.name, *(f"{foreign_share(inspector, *each):.0%}" for each in shown)])
        gains.append(gain_row(case, inspector, case.test))
    print_table(["Case", "Defects", "By the model's box", "Measured", "Under half", "Over twice"], sized)
    print_table(["Taken for another product", "Its own defects", *(case.name for case in cases)], foreign)
    figures = [f"{name}{when}" for when in (", before", ", after") for name in ("Ranked", "Delivered", "False alarms")]
    rows = zip([*(case.name for case in cases), "Mean"], [*gains, np.mean(gains, axis=0)], strict=True)
    print_table(
        ["A run of the line", "Frames", "Defects left as good", *figures],
        [[name, *(f"{x:.0f}" for x in row[:2]), *(f"{x:.1%}" for x in row[2:])] for name, row in rows],
    )


if __name__ == "__main__":
    main()
