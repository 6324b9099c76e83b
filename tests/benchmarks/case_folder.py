"""A benchmark case: a folder with `index.csv` (image, labels, group, split, boxes) and `draws.json`.

`draws.json` lists the training sets, each a list of images from the `train` split. The peers' script reads cases
too, in an environment without Beltsight, so this needs only the standard library.
"""

import copy
import csv
import json
from pathlib import Path


class Case:
    def __init__(self, folder):
        self.folder, self.name = Path(folder).resolve(), Path(folder).name
        with (self.folder / "index.csv").open(newline="", encoding="utf-8") as table:
            self.rows = {row["image"]: row for row in csv.DictReader(table)}
        self.draws = json.loads((self.folder / "draws.json").read_text())
        self.test = [image for image, row in self.rows.items() if row["split"] == "test"]
        self.has_good = any(row["labels"] == "good" for row in self.rows.values())

    def labels(self, image):
        return tuple(self.rows[image]["labels"].split(";"))

    def is_good(self, image):
        return self.labels(image) == ("good",)

    def boxes(self, image):
        return json.loads(self.rows[image].get("boxes") or "[]")

    def with_labels(self, labels):
        """A copy in which the images in `labels` are labelled as it says."""
        other = copy.copy(self)
        other.rows = {image: row | {"labels": labels.get(image, row["labels"])} for image, row in self.rows.items()}
        return other

    def development(self, draw):
        """The train-split images that share no group with `draw`: to try ideas on, in place of the test split."""
        used = {self.rows[image]["group"] for image in draw}
        return [image for image, row in self.rows.items() if row["split"] == "train" and row["group"] not in used]


def find_cases(folder):
    """The cases in `folder`, those with a good class first; or `folder` itself if it is one."""
    cases = [Case(index.parent) for index in sorted(Path(folder).glob("**/draws.json"))]
    if not cases:
        raise SystemExit(f"{folder}: holds no case. A case is a folder with index.csv and draws.json.")
    return sorted(cases, key=lambda case: not case.has_good)
