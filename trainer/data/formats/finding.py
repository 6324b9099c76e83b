"""Which label file belongs to which image."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

from edge_runtime.errors import BeltsightError
from trainer.data.example import label_keys
from trainer.data.formats.annotation import Annotation
from trainer.data.formats.coco import is_coco, read_coco
from trainer.data.formats.labelme import read_labelme
from trainer.data.formats.voc import read_voc
from trainer.data.formats.yolo import YoloReader

IMAGE_FOLDERS = ("images", "jpegimages", "img", "imgs")
LABEL_FOLDERS = ("labels", "annotations")


def find_annotations(images: Sequence[Path], files: Sequence[Path]) -> dict[Path, Annotation]:
    """The annotation of each image that has one. `files` are all in the set's folder, and every path is absolute."""
    readers: dict[str, Callable[[Path], Annotation | None]] = {
        ".json": read_labelme,
        ".xml": read_voc,
        ".txt": YoloReader().read,
    }
    listing = cache(_listing)
    found: list[tuple[Path, Annotation]] = []
    for image in images:
        for folder in _label_folders(image.parent, listing):
            for suffix, read in readers.items():
                if (path := listing(folder).get(image.stem + suffix)) and (annotation := read(path)):
                    found.append((image, annotation))
    for source, count in Counter(annotation.source for _, annotation in found).items():
        if count > 1:
            first, second, *_ = (image for image, annotation in found if annotation.source == source)
            raise BeltsightError(f"{source}: may belong to {first} or to {second}. Rename or remove one of them.")
    taken = {annotation.source for _, annotation in found}
    for path in files:
        if path.suffix.lower() == ".json" and path not in taken and is_coco(path):
            found += read_coco(path, images).items()
    return _one_each(found)


def _listing(folder: Path) -> dict[str, Path]:
    """What a folder holds, by name with the suffix in lower case."""
    return {path.stem + path.suffix.lower(): path for path in folder.glob("[!.]*")}


def _label_folders(folder: Path, listing: Callable[[Path], dict[str, Path]]) -> Iterator[Path]:
    """Beside the images, in labels/ among them, or in labels/ where their path has images/."""
    yield folder
    bases = [(folder, Path())]
    bases += [(at.parent, folder.relative_to(at)) for at in (folder, folder.parent) if at.name.lower() in IMAGE_FOLDERS]
    for base, below in bases:
        entries = listing(base)
        for name in LABEL_FOLDERS:
            yield from (entries[spelt] / below for spelt in (name, name.title()) if spelt in entries)


def _one_each(found: list[tuple[Path, Annotation]]) -> dict[Path, Annotation]:
    """A set that was converted has each image's labels in two formats. They must agree."""
    annotations: dict[Path, Annotation] = {}
    for image, annotation in found:
        first = annotations.setdefault(image, annotation)
        if label_keys(shape.label for shape in first.shapes) != label_keys(shape.label for shape in annotation.shapes):
            raise BeltsightError(f"{image}: has other labels in {first.source} than in {annotation.source}. Keep one.")
    return annotations
