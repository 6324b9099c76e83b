"""Training on a product's photos, in another process."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from edge_runtime.atomic import write_atomically
from edge_runtime.errors import BeltsightError
from trainer.console.learning.examples import GOOD
from trainer.console.learning.files import report_path
from trainer.console.setup.items import Item
from trainer.console.setup.products import Product
from trainer.features.table import at_most
from trainer.progress import ProgressBar
from trainer.report.page import write_report
from trainer.workflows.common import Saved
from trainer.workflows.train import MIN_GROUPS, Settings, train

MAX_OBJECTS = 1000
"""Of each class."""


@dataclass(frozen=True)
class Material:
    """All that a job needs to know of a product. `paths` has the file of each photo, by its row."""

    product: Product
    items: list[Item]
    paths: dict[int, Path]
    empty_belt: Path

    def check(self) -> None:
        """Raises BeltsightError, in the page's own words, for what training would refuse."""
        if self.product.kind == "objects" and not any(self.empty_belt.glob("*")):
            raise BeltsightError("Record or upload the empty belt first. Objects are found by how they differ from it.")
        good = sum(label_of(item) == GOOD for item in self.items)
        if good < MIN_GROUPS:
            raise BeltsightError(f"It takes at least {MIN_GROUPS} photos of good product, and there are {good}.")


def label_of(item: Item) -> str | None:
    """As training takes it. None if it is left out."""
    return None if item["left_out"] else item["label"] or GOOD


def train_product(material: Material, output: Path, progress: ProgressBar) -> tuple[str, dict[str, Any]]:
    """Write the model and its report. Returns its id, and what the page says about it."""
    is_objects = material.product.kind == "objects"
    items = sample_of(material.items, MAX_OBJECTS, MAX_OBJECTS) if is_objects else material.items
    saved = fit(material, items, output, progress)
    for _ in progress([0], "Writing the report", None):
        title, facts = f"Training of {material.product.name}", saved.lines()
        write_report(
            report_path(output),
            title,
            saved.inspector,
            saved.examples,
            saved.outcomes,
            facts,
            saved.notes,
            saved.strays,
        )
    strays = {stray.path.name for stray in saved.strays}
    return saved.inspector.model_id, {
        "ready": saved.verdict.ready,
        "verdict": str(saved.verdict),
        "lines": [line for line in facts if line[0] != "Set aside"],
        "set_aside": len(strays),
        "strays": [photo for photo, path in material.paths.items() if path.name in strays],
    }


def sample_of(items: Sequence[Item], good: int, defects: int) -> list[Item]:
    """At most so many that count as good, and so many of each other class."""
    classes = defaultdict(list)
    for item in items:
        classes[label_of(item)].append(item)
    return [
        own[index]
        for label, own in classes.items()
        for index in at_most(np.arange(len(own)), good if label == GOOD else defects)
    ]


def fit(material: Material, items: Sequence[Item], output: Path, progress: ProgressBar) -> Saved:
    """Train on some of the items. A refusal names photos as the user does. Raises BeltsightError."""
    product, items = material.product, [item for item in items if label_of(item)]
    settings = Settings(descriptor=product.descriptor, roi=product.region)
    if product.kind == "objects":
        settings = replace(settings, belt=material.empty_belt)
    else:
        # Only strays are vouched for. Such photos do not count towards the threshold, and a person looks at the very
        # ones that should set it.
        vouched = [item for item in items if item["set_aside"] and item["seen"] and label_of(item) == GOOD]
        settings = replace(settings, product=product.kind, really_good=[material.paths[i["photo"]] for i in vouched])
    labels = material.paths[items[0]["photo"]].with_name("labels.json")
    write_atomically(labels, json.dumps(_as_coco(material, items)).encode())
    try:
        return train(labels, output, settings, progress)
    except BeltsightError as error:
        message = str(error).replace(str(labels), product.name).replace(str(material.empty_belt), "the empty belt")
        for item in items:
            message = message.replace(str(material.paths[item["photo"]]), item["name"])
        raise BeltsightError(message) from None


def _as_coco(material: Material, items: Sequence[Item]) -> dict[str, Any]:
    """Good objects have boxes too, so that an object that has none is passed over."""
    return {
        "images": [{"id": row, "file_name": material.paths[row].name} for row in {item["photo"] for item in items}],
        "categories": [{"id": label, "name": label} for label in set(map(label_of, items))],
        "annotations": [{"image_id": i["photo"], "category_id": label_of(i), "bbox": i["box"]} for i in items],
    }
