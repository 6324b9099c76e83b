"""DATA on the command line: a folder of labelled photos, a CSV, or a COCO file."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.files import VIDEO_SUFFIXES, is_image
from trainer.data.example import Example, in_one_spelling, label_keys
from trainer.data.formats.csv_file import read_table
from trainer.data.formats.folders import read_coco_file, read_folder
from trainer.data.formats.splits import Purpose


@dataclass(frozen=True)
class LabelledSet:
    """The examples, in an order that does not depend on that of rows or files, and what the user should know."""

    examples: list[Example]
    notes: list[str]


def read_labelled(data: Path, purpose: Purpose = "train") -> LabelledSet:
    """The labelled images of `data`. Where it is divided into splits, only those meant for `purpose`."""
    if not data.exists():
        raise BeltsightError(f"{data}: does not exist. Give a folder of class folders, or a CSV.")
    suffix, notes = data.suffix.lower(), list[str]()
    if data.is_dir():
        examples, notes = read_folder(data, purpose)
    elif suffix in (".yaml", ".yml"):
        raise BeltsightError(f"{data}: only names the classes. Give the folder that holds images/ and labels/.")
    elif is_image(data) or suffix in VIDEO_SUFFIXES:
        raise BeltsightError(f"{data}: is one file, without a label. Give a folder of class folders, or a CSV.")
    else:
        examples = read_coco_file(data) if suffix == ".json" else read_table(data)
    if not examples:
        cure = f"Put photos in a folder for each class, such as {data / 'good'}" if data.is_dir() else "List some in it"
        raise BeltsightError(f"{data}: has no images. {cure}.")
    for example in examples:
        if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in "".join(example.labels)):
            raise BeltsightError(
                f"{example.path}: its label {';'.join(example.labels)!a} has unprintable characters. Type it again."
            )
    ordered = sorted(in_one_spelling(examples), key=lambda example: (label_keys(example.labels), example.path))
    return LabelledSet(ordered, notes)


def read_examples(data: Path, purpose: Purpose = "train") -> list[Example]:
    """Like `read_labelled`, without the notes."""
    return read_labelled(data, purpose).examples
