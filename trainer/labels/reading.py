"""DATA on the command line: a folder of class folders, or a CSV."""

import csv
import json
from pathlib import Path

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.files import list_images
from trainer.labels.example import Example


def read_examples(data: Path) -> list[Example]:
    """Every labelled image of `data`."""
    if not data.exists():
        raise BeltsightError(f"{data}: does not exist. Give a folder of class folders, or a CSV.")
    examples = _read_folders(data) if data.is_dir() else _read_table(data)
    if not examples:
        raise BeltsightError(f"{data}: has no images. Put photos in a folder for each class, such as {data / 'good'}.")
    return examples


def _read_folders(folder: Path) -> list[Example]:
    examples = []
    for path in list_images(folder):
        if path.parent == folder:
            raise BeltsightError(f"{path}: is in no class folder. Move it into one, such as {folder / 'good'}.")
        examples.append(Example(path, _split(path.relative_to(folder).parts[0]), str(path.resolve())))
    return examples


def _read_table(table: Path) -> list[Example]:
    with table.open(encoding="utf-8-sig", newline="") as file:
        return [
            Example(
                path := table.parent / row["image"],
                _split(row["labels"]),
                row.get("group") or str(path.resolve()),
                tuple(map(tuple, json.loads(row.get("boxes") or "[]"))),
            )
            for row in csv.DictReader(file)
        ]


def _split(labels: str) -> tuple[str, ...]:
    return tuple(sorted({label.strip() for label in labels.split(";")} - {""}))
