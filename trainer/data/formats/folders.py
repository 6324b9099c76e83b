"""A folder of photos, labelled by the folders that they are in, by a labelling tool's files or by masks."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.files import list_images
from edge_runtime.parallel import ordered_map
from trainer.data.example import GOOD_NAMES, Example, LabelBox, label_keys, name_key, own_group, split_labels
from trainer.data.formats.annotation import Shape
from trainer.data.formats.coco import read_coco
from trainer.data.formats.exports import first_export, unread_notes, worth_naming
from trainer.data.formats.finding import Contents, Marks
from trainer.data.formats.layout import IMAGE_FOLDERS, LABEL_FOLDERS
from trainer.data.formats.splits import Purpose, choose_split
from trainer.data.videos import is_video

MASKED = "defect"
"""The label of a photo whose only label is a mask."""
_IGNORE = "__ignore__"
_NO_DEFECT = frozenset({*GOOD_NAMES, _IGNORE, "_background_", "__background__"})


def read_folder(folder: Path, purpose: Purpose) -> tuple[list[Example], list[str]]:
    """The examples for `purpose`, and notes on what was left out."""
    root = absolute(folder)
    contents = Contents(root)
    videos = [path for path in contents.files if is_video(path) and path.parent != root]
    if not (contents.photos or videos):
        _refuse_without_photos(root, contents)
        return [], []
    chosen, notes = choose_split(root, sorted([*contents.photos, *videos]), contents.files, purpose)
    classes = {image: _class_folder(folders) for image, folders in chosen.items()}
    marks = contents.marks([path for path in chosen if not is_video(path)])
    if marks.annotations:  # labelled photos lie in batches, whose names are no classes
        classes = {path: name for path, name in classes.items() if not is_video(path) or name_key(name) in GOOD_NAMES}
    classes = {path: name for path, name in classes.items() if name or not is_video(path)}
    marks = replace(marks, unread=[path for path in marks.unread if path not in classes])
    unlabelled = not marks.annotations and set(GOOD_NAMES).isdisjoint(label_keys(classes.values()))
    if unlabelled and (export := first_export(marks.unread)):
        raise BeltsightError(f"{export} To go by class folders, move that file away.")
    labeller = _Labeller(folder, classes, marks)
    return labeller.examples(), [*notes, *marks.notes, *labeller.notes(), *unread_notes(marks.unread)]


def read_coco_file(path: Path) -> tuple[list[Example], list[str]]:
    """The images that one COCO file lists. They are in or below its folder, or beside annotations/."""
    parent = absolute(path).parent
    folder = parent.parent if parent.name.lower() in LABEL_FOLDERS else parent
    annotations = read_coco(parent / path.name, list_images(folder))
    labeller = _Labeller(folder, dict.fromkeys(annotations, ""), Marks(annotations, {}, [], []))
    return labeller.examples(), labeller.notes()


def absolute(path: Path) -> Path:
    """The absolute path. Links are kept, since a folder's name is its label."""
    return Path(os.path.normpath(path.absolute()))


def _class_folder(folders: tuple[str, ...]) -> str:
    return next((name for name in folders if name.lower() not in IMAGE_FOLDERS), "")


def _refuse_without_photos(root: Path, contents: Contents) -> None:
    """Say what the folder holds in their place, if anything."""
    if masks := [path for path in contents.files if path in contents.masks]:
        raise BeltsightError(f"{root}: has masks, such as {masks[0]}, and no photos. Give the folder that holds both.")
    if notes := unread_notes(worth_naming(contents.files)):
        raise BeltsightError(f"{root}: has no photos. {notes[0]}")


class _Labeller:
    """Marks give an image its labels. So does its folder, unless that is only a batch of labelled photos."""

    def __init__(self, folder: Path, folders: Mapping[Path, str], marks: Marks) -> None:
        self._folder, self._root, self._folders, self._marks = folder, absolute(folder), folders, marks
        self._annotations = {image: [annotation] for image, annotation in marks.annotations.items()}
        for image, masks in marks.masks.items():
            self._annotations.setdefault(image, []).extend(masks)
        drawn = {shape.label for image in folders for shape in self._shapes(image)} - {""}
        names, known = set(folders.values()), {*GOOD_NAMES, *label_keys(drawn)}
        self._classes = {name for name in names if known.intersection(label_keys(split_labels(name)))}
        by_masks = not self._classes and (drawn or self._masks_cut_across_folders())
        labelled = self._annotations if by_masks else marks.annotations
        if self._classes or not labelled:
            self._classes |= names - {folders[image] for image in labelled}
        self._classes.discard("")
        self._good = min((name for name in self._classes | drawn if name_key(name) in GOOD_NAMES), default="good")
        self._ignored = [image for image in folders if self._is_ignored(image)]

    def examples(self) -> list[Example]:
        ignored = set(self._ignored)
        return list(ordered_map(self._example, [image for image in self._folders if image not in ignored]))

    def notes(self) -> list[str]:
        batches = {name for name in self._folders.values() if name and name not in self._classes}
        unmarked = batches - {name for image, name in self._folders.items() if self._shapes(image)}
        doubtful = [image for image, name in self._folders.items() if self._classes and name in unmarked]
        unmasked = [
            annotation.source
            for image, annotation in self._marks.annotations.items()
            if annotation.segmented and image not in self._marks.masks
        ]
        kinds = {
            f"Photos that are marked only {_IGNORE} were left out": self._ignored,
            "Photos count as good, whatever their folder's name, since their label files mark nothing": doubtful,
            "Label files announce a mask that is not in SegmentationClass/": unmasked,
        }
        return [f"{what}: {len(paths)}, such as {paths[0]}." for what, paths in kinds.items() if paths]

    def _shapes(self, image: Path) -> list[Shape]:
        return [shape for annotation in self._annotations.get(image, []) for shape in annotation.shapes]

    def _masks_cut_across_folders(self) -> bool:
        """Whether the folders are batches, in which most masks are blank and some are not."""
        marked = defaultdict(list)
        for image in self._marks.masks:
            marked[self._folders[image]].append(bool(self._shapes(image)))
        alone = len(set(self._folders.values())) == 1
        return any(0 < sum(flags) < len(flags) * (1 if alone else 0.5) for flags in marked.values())

    def _is_ignored(self, image: Path) -> bool:
        """What was marked to be ignored is not known to be good."""
        keys = set(label_keys(shape.label for shape in self._shapes(image)))
        unjudged = _IGNORE in keys and keys <= _NO_DEFECT - set(GOOD_NAMES)
        return unjudged and self._folders[image] not in self._classes

    def _example(self, image: Path) -> Example:
        path, folder = self._folder / image.relative_to(self._root), self._folders[image]
        labels, boxes = list(split_labels(folder) if folder in self._classes else ()), set[LabelBox]()
        marks: list[tuple[str, LabelBox]] = []
        if not labels and image not in self._annotations:
            raise BeltsightError(self._unlabelled(path))
        for annotation in self._annotations.get(image, []):
            defects = [shape for shape in annotation.shapes if name_key(shape.label) not in _NO_DEFECT]
            if defects and name_key(folder) in GOOD_NAMES:
                raise BeltsightError(
                    f"{path}: is in the folder {folder!r}, and {annotation.source} marks "
                    f"{defects[0].label or MASKED!r} in it. Move the photo, or remove the mark."
                )
            labels += [shape.label for shape in defects if shape.label]
            shown = [shape for shape in annotation.shapes if name_key(shape.label) not in _NO_DEFECT - set(GOOD_NAMES)]
            for label, box in annotation.marks(image, shown):
                marks += [(name, box) for name in split_labels(label) or labels or [MASKED]]
                boxes |= set() if name_key(label) in GOOD_NAMES else {box}
            if annotation.segmented and not labels and image not in self._marks.masks:
                raise BeltsightError(
                    f"{annotation.source}: says that {path} has a mask, and none was found. Put SegmentationClass/ and "
                    "labelmap.txt beside Annotations/, or export the set as COCO JSON."
                )
        names = split_labels(";".join(labels)) or split_labels(MASKED if boxes else self._good)
        return Example(path, names, own_group(image), tuple(sorted(boxes)), tuple(sorted(set(marks))))

    def _unlabelled(self, path: Path) -> str:
        if self._annotations:
            problem = (
                f"{path}: has no label file or mask, so it may be good or not yet labelled. Label it or, if it is "
                "good, move it into a folder named 'good' or give it an empty label file."
            )
        else:
            problem = (
                f"{path}: is in no class folder. Move it into one, such as {self._folder / 'good'}, or give a CSV."
            )
        return " ".join([problem, *unread_notes(self._marks.unread)[:2]])
