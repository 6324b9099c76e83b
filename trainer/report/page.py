"""Putting the report together. Its pictures and projection come from the exported file, as the line runs it."""

from collections.abc import Sequence
from pathlib import Path

import jinja2
import numpy as np

from edge_runtime.atomic import write_atomically
from edge_runtime.model.inspector import Inspector
from trainer.data.audit import even_sample, read_pixels
from trainer.data.example import Classes, Example
from trainer.export.verdict import verdict_on
from trainer.progress import in_parallel, silent
from trainer.report import charts
from trainer.report.alignments import alignments
from trainer.report.heat_map import pictures
from trainer.selection.metrics import Outcome

MAX_PICTURES = 12
"""Of each kind of mistake, the worst are shown. The rest are listed."""
MAX_STRAY_PICTURES = 60


def write_report(
    path: Path,
    title: str,
    inspector: Inspector,
    examples: Sequence[Example],
    outcomes: Sequence[Outcome],
    lines: Sequence[tuple[str, str]],
    notes: Sequence[str] = (),
    strays: Sequence[Example] = (),
) -> None:
    """A page on the `outcomes` of `examples`, which opens with a verdict, the facts in `lines` and the `notes`.

    `strays` were given as good, and set aside.
    """
    info, good = inspector.info, inspector.info.good_class
    paths = {example.name: example.path for example in examples}

    def shown(image: str) -> list[str]:
        pixels = read_pixels(paths[image], info.frame)
        return pictures(pixels, inspector.explain(pixels)[1], info.threshold)

    def projected(outcome: Outcome) -> np.ndarray:
        return inspector.project(read_pixels(paths[outcome.image], info.frame))

    wrong = sorted((outcome for outcome in outcomes if not outcome.is_right(good)), key=lambda outcome: -outcome.score)
    mistakes = {"Wrongly named": wrong}
    if good:
        mistakes = {
            "Missed defects": [outcome for outcome in reversed(wrong) if not outcome.found],
            "False alarms": [outcome for outcome in wrong if outcome.found],
        }
        if misnamed := [outcome for outcome in outcomes if outcome.is_misnamed(Classes.of(info).taught)]:
            mistakes["Caught, but wrongly named"] = misnamed
    pictured = [stray.name for stray in strays[:MAX_STRAY_PICTURES]]
    pictured += [outcome.image for each in mistakes.values() for outcome in each[:MAX_PICTURES]]
    sample = even_sample(sorted(outcomes, key=lambda outcome: outcome.labels), info)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    page = templates.get_template("page.html").render(
        title=title,
        verdict=verdict_on(info, outcomes),
        lines=lines,
        notes=notes,
        threshold=info.threshold,
        histogram=charts.histogram(outcomes, good, info.threshold),
        confusion=charts.confusion(outcomes, good),
        scatter=inspector.projects and charts.scatter(sample, np.array(in_parallel(projected, sample, silent, ""))),
        alignments=info.product == "part" and alignments(inspector, examples),
        mistakes=mistakes,
        strays=[stray.name for stray in strays],
        pictures=dict(zip(pictured, in_parallel(shown, pictured, silent, ""), strict=True)),
    )
    write_atomically(path, page.encode(errors="backslashreplace"))
