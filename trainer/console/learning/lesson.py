"""The making of a model's next version, which runs in another process; and its result as the page shows it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edge_runtime.frames.files import as_text
from edge_runtime.model.inspector import Inspector
from trainer.data.example import GOOD_NAMES, Example
from trainer.export.verdict import blindness
from trainer.progress import ProgressBar
from trainer.workflows.calibrate import set_threshold
from trainer.workflows.teach import Taught, teach


def teach_reviews(
    model: Path, has_good_class: bool, rows: Mapping[Example, int], output: Path, progress: ProgressBar
) -> tuple[str, dict[str, Any]]:
    """Teach examples, each with the row of its event. Returns the new model's id, and before and after."""
    # Someone looked at each dismissed frame, so none is set aside as a stray.
    dismissed = [example.path for example in rows if has_good_class and example.labels == GOOD_NAMES[:1]]
    taught = teach(model, list(rows), output, progress=progress, really_good=dismissed)
    named = {example.name: row for example, row in rows.items()}
    named |= {as_text(picture): named[as_text(origin)] for picture, origin in taught.origins.items()}
    return taught.saved.inspector.model_id, _result(taught, named)


def copy_with_threshold(model: Path, threshold: float, output: Path, _progress: ProgressBar) -> str:
    """Returns the new model's id. Teaching keeps such a threshold."""
    set_threshold(model, threshold, output)
    return Inspector(output).model_id


def _result(taught: Taught, rows: Mapping[str, int]) -> dict[str, Any]:
    classes, good = taught.classes, taught.classes.good
    info = taught.saved.inspector.info
    blind = blindness(taught.saved.summary, info.threshold)
    frames = [
        {
            "row": rows[after.image],
            "labels": after.labels,
            "before": {"found": before.found, "right": before.is_wholly_right(classes)},
            "after": {"found": after.found, "right": after.is_wholly_right(classes)},
        }
        for before, after in taught.new
    ]
    return {
        "frames": frames,
        "earlier": {
            "photos": len(taught.earlier),
            "right_before": sum(before.is_right(good) for before, _ in taught.earlier),
            "right_after": sum(after.is_right(good) for _, after in taught.earlier),
            "worse": sum(before.is_right(good) and not after.is_right(good) for before, after in taught.earlier),
        },
        "lines": [*taught.lines(), *taught.saved.summary.threshold_lines(info)] if good else taught.lines(),
        "warnings": [*([f"{blind} {blind.next_step}"] if blind else []), *taught.needs_examples.values()],
    }
