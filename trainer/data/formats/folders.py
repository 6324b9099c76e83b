"""A folder of photos, labelled by the folders that they are in or by a labelling tool's files."""

import os
from collections.abc import Mapping
from pathlib import Path

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.files import VIDEO_SUFFIXES, is_image, list_files, list_images
from edge_runtime.parallel import ordered_map
from trainer.data.example import GOOD_NAMES, Example, label_keys, name_key, own_group, split_labels
from trainer.data.formats.annotation import Annotation
from trainer.data.formats.coco import read_coco
from trainer.data.formats.finding import IMAGE_FOLDERS, LABEL_FOLDERS, find_annotations
from trainer.data.formats.masks import MASK_FOLDER, mask_boxes
from trainer.data.formats.splits import Purpose, choose_split

_MASK_FOLDERS = frozenset({MASK_FOLDER, "segmentationclass", "segmentationobject"})


def read_folder(folder: Path, purpose: Purpose) -> tuple[list[Example], list[str]]:
    """The examples for `purpose`, and notes on what was left out."""
    root = _absolute(folder)
    files = list_files(root)
    photos = [path for path in files if _MASK_FOLDERS.isdisjoint(map(str.lower, path.relative_to(root).parts))]
    images = [path for path in photos if is_image(path)]
    if not images:
        return [], []
    chosen, notes = choose_split(root, images, purpose)
    if videos := [path for path in photos if path.suffix.lower() in VIDEO_SUFFIXES]:
        notes.append(f"{len(videos)} video(s) were left out, such as {videos[0]}. Save frames from them as photos.")
    classes = {image: _class_folder(folders) for image, folders in chosen.items()}
    return _Labeller(folder, classes, find_annotations(images, files)).examples(), notes


def read_coco_file(path: Path) -> list[Example]:
    """The images that one COCO file lists. They are in or below its folder, or beside annotations/."""
    parent = _absolute(path).parent
    folder = parent.parent if parent.name.lower() in LABEL_FOLDERS else parent
    annotations = read_coco(parent / path.name, list_images(folder))
    return _Labeller(folder, dict.fromkeys(annotations, ""), annotations).examples()


def _absolute(path: Path) -> Path:
    """Links are kept, since a folder's name is its label."""
    return Path(os.path.normpath(path.absolute()))


def _class_folder(folders: tuple[str, ...]) -> str:
    return next((name for name in folders if name.lower() not in IMAGE_FOLDERS), "")


class _Labeller:
    """Shapes give an image its labels. So does its folder, unless that is only a batch of labelled photos."""

    def __init__(self, folder: Path, folders: Mapping[Path, str], annotations: Mapping[Path, Annotation]) -> None:
        self._folder, self._root, self._folders, self._annotations = folder, _absolute(folder), folders, annotations
        drawn = {shape.label for annotation in annotations.values() for shape in annotation.shapes}
        names, known = set(folders.values()), {*GOOD_NAMES, *label_keys(drawn)}
        self._classes = {name for name in names if known.intersection(label_keys(split_labels(name)))}
        if self._classes or not annotations:
            self._classes |= names - {folders[image] for image in folders if image in annotations}
        self._good = min((name for name in self._classes | drawn if name_key(name) in GOOD_NAMES), default="good")

    def examples(self) -> list[Example]:
        return list(ordered_map(self._example, self._folders))

    def _example(self, image: Path) -> Example:
        path, folder = self._folder / image.relative_to(self._root), self._folders[image]
        labels = split_labels(folder) if folder in self._classes else ()
        if (annotation := self._annotations.get(image)) is None:
            if not labels:
                raise BeltsightError(self._unlabelled(path))
            return Example(path, labels, own_group(image), mask_boxes(image))
        defects = [shape for shape in annotation.shapes if name_key(shape.label) not in GOOD_NAMES]
        if defects and name_key(folder) in GOOD_NAMES:
            raise BeltsightError(
                f"{path}: is in the folder {folder!r}, and {annotation.source} marks {defects[0].label!r} in it. "
                "Move the photo, or remove the mark."
            )
        labels = split_labels(";".join([*labels, *(shape.label for shape in defects)])) or split_labels(self._good)
        return Example(path, labels, own_group(image), annotation.boxes(image, defects))

    def _unlabelled(self, path: Path) -> str:
        if self._annotations:
            return (
                f"{path}: has no label file, so it may be good or not yet labelled. Label it or, if it is good, "
                "move it into a folder named 'good' or give it an empty label file."
            )
        return f"{path}: is in no class folder. Move it into one, such as {self._folder / 'good'}, or give a CSV."
