"""DATA on the command line: a folder of labelled photos, a CSV, a COCO file, or a video of good product."""

import os
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.files import is_image, list_images, stored_files
from trainer.data.example import GOOD_NAMES, Example, in_model_terms, in_one_spelling, label_keys, own_group
from trainer.data.formats.coco import is_coco
from trainer.data.formats.csv_file import read_table
from trainer.data.formats.exports import diagnose
from trainer.data.formats.folders import absolute, read_coco_file, read_folder
from trainer.data.formats.labelme import read_labelme
from trainer.data.formats.masks import find_masks
from trainer.data.formats.splits import Purpose
from trainer.data.videos import is_video

_OTHER_FILES = {
    ".xml": "is an XML file. For Pascal VOC, give the set's folder. From other tools, export COCO JSON.",
    **dict.fromkeys((".yaml", ".yml"), "only names the classes. Give the folder that holds images/ and labels/."),
    **dict.fromkeys(
        (".jsonl", ".ndjson", ".manifest"), "is in JSON Lines, which is not read. Give COCO JSON or a CSV."
    ),
    **dict.fromkeys((".tfrecord", ".record"), "is a TFRecord file, which is not read. Export the set as COCO JSON."),
    **dict.fromkeys((".zip", ".7z", ".rar", ".tar", ".gz", ".tgz", ".xz"), "is an archive. Unpack it, and give that."),
}


@dataclass(frozen=True)
class LabelledSet:
    """The examples, in an order that does not depend on that of rows or files, and what the user should know."""

    examples: list[Example]
    notes: list[str]


def read_labelled(data: Path, purpose: Purpose = "train") -> LabelledSet:
    """The labelled images of `data`. Where it is divided into splits, only those meant for `purpose`."""
    if not data.exists():
        raise BeltsightError(f"{data}: does not exist. Give a folder of class folders, or a CSV.")
    if data.is_dir():
        examples, notes = read_folder(data, purpose)
    elif is_video(data):
        examples, notes = (
            [Example(data, (GOOD_NAMES[0],), own_group(data))],
            [f"{data} was taken to show only good product."],
        )
    elif is_image(data):
        raise BeltsightError(f"{data}: is one file, without a label. Give a folder of class folders, or a CSV.")
    else:
        examples, notes = _read_file(data, purpose)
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


def read_good(data: Path, good_class: str) -> tuple[list[Path], list[str]]:
    """The photos and videos by which to set a threshold, and notes.

    `data` is a video or a folder of good product, whose masks are left out; or a CSV, whose good rows are used.
    """
    if data.suffix.lower() in (".csv", ".tsv") and not data.is_dir():
        labelled = read_labelled(data, "calibrate")
        examples = in_model_terms(labelled.examples, good_class, ())
        return [example.path for example in examples if example.labels == (good_class,)], labelled.notes
    masks = find_masks(data, list_images(data)) if data.is_dir() else set()
    return [path for path in stored_files(data) if path not in masks], _mask_note(masks)


def _read_file(data: Path, purpose: Purpose) -> tuple[list[Example], list[str]]:
    """A COCO file or a CSV. Where it is neither, the error says what it is."""
    suffix = data.suffix.lower()
    try:
        if suffix in _OTHER_FILES:
            raise BeltsightError(f"{data}: {_OTHER_FILES[suffix]}")
        examples, notes = read_coco_file(data) if suffix == ".json" else read_table(data, purpose)
    except BeltsightError as error:
        if export := diagnose(data):
            raise BeltsightError(export) from error
        if suffix == ".json" and not is_coco(data) and read_labelme(data):
            raise BeltsightError(f"{data}: is LabelMe's file for one photo. Give the set's folder.") from error
        raise
    paths = [absolute(example.path) for example in examples]
    masks = find_masks(Path(os.path.commonpath([path.parent for path in paths])), paths) if paths else set()
    return [each for each, path in zip(examples, paths, strict=True) if path not in masks], notes + _mask_note(masks)


def _mask_note(masks: set[Path]) -> list[str]:
    return [f"Masks among the photos were left out: {len(masks)}, such as {min(masks)}."] if masks else []
