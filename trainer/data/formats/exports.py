"""Files that are not read: which tool wrote them, and what to give in their place."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from edge_runtime.frames.files import VIDEO_SUFFIXES

_HEAD_BYTES = 2**20
_TEXT_SUFFIXES = frozenset({".csv", ".json", ".jsonl", ".manifest", ".ndjson", ".tsv", ".txt", ".xml"})
_FOLDERS = "Sort the photos into a folder for each class, or list them in a CSV with the columns image and labels"
_COCO = "Export the set as COCO JSON"
_EXPORTS = (
    (
        "a CVAT XML export",
        rb"<annotations>\s*<(version|meta|image|track)\b",
        "Export the task as 'COCO 1.0' or, if it has only tags, as 'ImageNet 1.0'",
    ),
    ("a Datumaro export, as CVAT and Geti write", rb'(?s)"dm_format_version"|\A(?=.*"items").*"label_id"', _COCO),
    (
        "a Label Studio export",
        rb'"from_name"|/data/(upload|local-files)/|(?s:\A(?=.*annotat).*("result"\s*:\s*\[|lead_time))',
        "Export the project as 'COCO with Images' or, if it has only choices, sort the photos into class folders",
    ),
    ("a manifest of Amazon Lookout for Vision or SageMaker Ground Truth", rb'"source-ref"', _FOLDERS),
    ("a Vertex AI import file", rb'"imageGcsUri"|(?m:^(\w+,)?gs://)', _FOLDERS),
    ("an Azure Machine Learning export", rb'"image_url"\s*:\s*"(?i:azureml|amldatastore):', _COCO),
    ("a VGG Image Annotator export", rb"_via_settings|shape_attributes", _COCO),
    ("a Supervisely export", rb'"classTitle"|"geometryType"|"size"\s*:\s*\{[^}]*\},\s*"objects"', _COCO),
    ("a Labelbox export", rb'"data_row"\s*:|"Labeled Data"', "Convert it to COCO JSON"),
    ("a V7 Darwin export", rb"darwin-json|darwin\.v7labs", _COCO),
    ("a VoTT export", rb'(?s)\A(?=.*"regions").*"asset"\s*:\s*\{', "Export the project as Pascal VOC"),
    (
        "a Create ML export",
        rb'(?s)\A(?=.*"annotation).*"coordinates"\s*:\s*\{',
        "Export the set as COCO JSON or Pascal VOC",
    ),
    ("a TensorFlow CSV export, as Roboflow writes", rb"\Afilename,width,height,class,xmin", _COCO),
    ("a Roboflow multi-label CSV", rb"\Afilename(,[^,\n]+)+\n[^,\n]+(, ?[01])+\r?\n", _FOLDERS),
    ("a CSV of run-length masks", rb"\A[^\n]*EncodedPixels", _FOLDERS),
)
_HARMLESS = re.compile(
    r"thumbs\.db|desktop\.ini|(readme|licen[cs]e).*|classes\.txt|labelmap\.txt|obj\.data"
    r"|.*\.(names|labels|ya?ml|cache|onnx|state\.npz|html|md|pdf)"
)
"""Files that hold no photo and no marks, or that are read along with others."""
_MAX_KINDS = 6


def diagnose(path: Path) -> str | None:
    """If the file is an export that is not read, a message that says which, and which one to use."""
    head = _head(path)
    for export, signature, cure in _EXPORTS:
        if re.search(signature, head):
            return f"{path}: is {export}, which Beltsight does not read. {cure}."
    return None


def mentions(path: Path, photos: Sequence[Path]) -> bool:
    """Whether a text file names any of `photos`."""
    words = set(re.split(r'[\\/",;\t\r\n<>]+', _head(path).decode(errors="replace")))
    return bool(words) and any(photo.name in words for photo in photos)


def worth_naming(files: Sequence[Path]) -> list[Path]:
    """Those of `files` that may hold a photo or marks."""
    return [path for path in files if not _HARMLESS.fullmatch(path.name.lower())]


def first_export(files: Sequence[Path]) -> str | None:
    """The diagnosis of the first of `files` that has one."""
    return next(filter(None, map(diagnose, files)), None)


def unread_notes(files: Sequence[Path]) -> list[str]:
    """A note for each kind of file among those that were not read."""
    kinds = defaultdict(list)
    for path in files:
        kinds[path.suffix.lower()].append(path)
    groups = sorted(kinds.values(), key=lambda paths: (paths[0].suffix.lower() not in _TEXT_SUFFIXES, -len(paths)))
    notes = [first_export(paths) or _unread_note(paths) for paths in groups[:_MAX_KINDS]]
    if rest := groups[_MAX_KINDS:]:
        notes.append(f"Other kinds of file were not read either: {', '.join(str(paths[0]) for paths in rest)}.")
    return notes


def _unread_note(paths: list[Path]) -> str:
    suffix, which = paths[0].suffix.lower(), f"{len(paths)}, such as {paths[0]}" if paths[1:] else str(paths[0])
    if suffix in VIDEO_SUFFIXES:
        return f"Videos were left out: {which}. To learn from one, put it into its class's folder."
    if suffix in (".csv", ".tsv"):
        return (
            f"Tables were not read: {which}. To use a table's labels, boxes and splits, give it in place of a folder."
        )
    if suffix in _TEXT_SUFFIXES:
        return (
            f"Files were not read: {which}. If they hold marks, export those as COCO JSON, or as LabelMe, Pascal VOC "
            "or YOLO files that are named like their photos."
        )
    return f"Files were not read: {which}. If they are photos or masks, save them as PNG."


def _head(path: Path) -> bytes:
    if path.suffix.lower() not in _TEXT_SUFFIXES or not path.is_file():
        return b""
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError:
        return b""
