"""Accuracy on a folder of cases, from exported files through the runtime.

    python -m tests.benchmarks.accuracy CASES [--peers peers.json] [--split development] VARIANT...

A variant is a descriptor, followed by any of +boxes, +good-only, +leave-one-type-out, a method such as +kcca,
+exposure, which also counts the false alarms on darker and brighter copies, +5%, which asks for that
false-alarm rate in place of the default, or +enlarged, which doubles every image's size.
"""

import argparse
import csv
import json
import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from edge_runtime.frames.annotate import save_png
from edge_runtime.frames.decode import read_image
from edge_runtime.parallel import ordered_map
from tests.benchmarks.case_folder import find_cases
from tests.benchmarks.catching import catching
from tests.benchmarks.tables import print_table
from trainer.scorers.estimators import METHODS
from trainer.selection.metrics import Outcome, figures_of
from trainer.workflows.train import Settings, train

EXPOSURES = (0.85, 1.15)


def asked_rate(variant):
    return 0.05 if "+5%" in variant else Settings().false_alarm_rate


def read(case, image, variant):
    pixels = read_image(case.folder / image)
    return cv2.resize(pixels, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC) if "+enlarged" in variant else pixels


def trained(case, images, variant):
    descriptor, *flags = variant.split("+")
    method = next((flag for flag in flags if flag in METHODS), "auto")
    with tempfile.TemporaryDirectory() as scratch:
        with (table := Path(scratch, "draw.csv")).open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(["image", "labels", "group", "boxes"])
            for image in images:
                row = case.rows[image]
                path = case.folder / image
                if "enlarged" in flags:
                    save_png(read(case, image, variant), path := Path(scratch, image).with_suffix(".png"))
                writer.writerow([path, row["labels"], row["group"], row["boxes"] * ("boxes" in flags)])
        settings = Settings(method, descriptor, no_good_class=not case.has_good, false_alarm_rate=asked_rate(variant))
        return train(table, Path(scratch, "model.onnx"), settings).inspector


def inspect_all(inspector, case, images, gain=1, variant=""):
    def inspect(image):
        return inspector.inspect(cv2.convertScaleAbs(read(case, image, variant), alpha=gain))

    return dict(zip(images, ordered_map(inspect, images), strict=True))


def overlap(first, second):
    return all(first[i] < second[i] + second[i + 2] and second[i] < first[i] + first[i + 2] for i in (0, 1))


def measure_draw(case, draw, images, variant):
    """Yields (figure's name, value), several times for a figure that is a share of images."""
    draw = [image for image in draw if case.is_good(image) or "+good-only" not in variant]
    inspector = trained(case, draw, variant)
    found = inspect_all(inspector, case, images, variant=variant)
    outcomes = [Outcome(image=i, labels=case.labels(i), found=found[i].labels, score=found[i].score) for i in images]
    figures = figures_of(outcomes, "good" if case.has_good else None)
    yield "figure", figures.auroc or figures.balanced_accuracy or 1 - figures.hamming_loss
    if not case.has_good:
        return
    scores, defective = [found[i].score for i in images], [not case.is_good(i) for i in images]
    yield from catching(scores, defective, inspector.info.threshold).items()
    taught = {label for image in draw for label in case.labels(image)}
    for image, inspection in found.items():
        alarm = inspection.verdict == "defect"
        if not taught & set(case.labels(image)):
            yield "Delivered, of untaught types", alarm
        if alarm and case.boxes(image) and "+enlarged" not in variant:
            yield "Best region on the defect", any(overlap(inspection.regions[0].box, b) for b in case.boxes(image))
    for gain in EXPOSURES if "+exposure" in variant else ():
        for inspection in inspect_all(inspector, case, list(filter(case.is_good, images)), gain, variant).values():
            yield f"False alarms at {gain:.0%} exposure", inspection.verdict == "defect"


def measure_untaught(case, draw, images, variant):
    """Each defect type in turn is left out of training."""
    for kind in sorted({label for image in draw for label in case.labels(image)} - {"good"}):
        inspector = trained(case, [image for image in draw if kind not in case.labels(image)], variant)
        for image, inspection in inspect_all(inspector, case, images, variant=variant).items():
            alarm, labels = inspection.verdict == "defect", case.labels(image)
            group = (
                "good" if case.is_good(image) else "taught" if set(labels) & set(inspector.info.labels) else "left out"
            )
            yield f"Alarms on {group}", alarm
            if alarm and group != "good":
                yield f"Of those on {group}, called unknown", inspection.labels[0] == "unknown"


def measure(case, variant, split):
    """Each figure's mean over the draws."""
    values = defaultdict(list)
    for draw in case.draws:
        images = case.test if split == "test" else case.development(draw)
        if "+leave-one-type-out" in variant:
            pairs = measure_untaught(case, draw, images, variant)
        else:
            pairs = measure_draw(case, draw, images, variant)
        for name, value in pairs:
            values[name].append(value)
    return {name: float(np.mean(each)) for name, each in values.items()}


def applies(case, variant):
    if "+leave-one-type-out" in variant:
        return case.has_good and len({case.labels(image) for image in case.draws[0]}) > 2
    return case.has_good or not any(flag in variant for flag in ("+boxes", "+good-only", "+5%"))


def accuracy_row(name, figures, cases, best):
    """The means and the error ratio are over the cases that the row has."""
    ratio = best and np.mean([1 - v for v in figures.values()]) / np.mean([1 - best[case] for case in figures])
    cells = [f"{figures[case.name]:.3f}" if case.name in figures else "" for case in cases]
    return [name, *cells, f"{np.mean(list(figures.values())):.3f}", f"{ratio:.2f}" if best else ""]


def print_details(title, results):
    """A table of the shares in `results`, which has them by case and then by name."""
    results, rows = {case: shares for case, shares in results.items() if shares}, []
    for name in sorted({name for shares in results.values() for name in shares}):
        each = [shares.get(name) for shares in results.values()]
        each.append(np.mean([share for share in each if share is not None]))
        rows.append([name, *("" if share is None else f"{share:.1%}" for share in each)])
    if rows:
        print_table([title, *results, "Mean"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("variants", nargs="*", default=["balanced"])
    parser.add_argument("--peers", type=Path, help="The output of tests.benchmarks.peers, for the test split.")
    parser.add_argument("--split", choices=["test", "development"], default="test")
    arguments = parser.parse_intermixed_args()
    cases, rows = find_cases(arguments.cases), []
    peers = json.loads(arguments.peers.read_text()) if arguments.peers else {}
    best = {case: max(each["figure"] for each in by_peer.values()) for case, by_peer in peers.items()}
    for peer in dict.fromkeys(name for by_peer in peers.values() for name in by_peer):
        results = {case.name: peers[case.name][peer] for case in cases if peer in peers[case.name]}
        rows.append(accuracy_row(peer, {name: result.pop("figure") for name, result in results.items()}, cases, best))
        print_details(peer, results)
    if peers:
        rows.append(accuracy_row("Best peer", {case.name: best[case.name] for case in cases}, cases, best))

    for variant in arguments.variants:
        results = {c.name: measure(c, variant, arguments.split) for c in cases if applies(c, variant)}
        if figures := {name: result.pop("figure") for name, result in results.items() if "figure" in result}:
            rows.append(accuracy_row(f"`{variant}`", figures, cases, best))
        print_details(f"`{variant}`, asked for {asked_rate(variant):.0%}", results)
    print_table(["Model", *(case.name for case in cases), "Mean", "Error ratio"], rows)


if __name__ == "__main__":
    main()
