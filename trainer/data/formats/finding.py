"""The photos of a set's folder, and the label files and masks that belong to each."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.files import IMAGE_SUFFIXES, is_image, list_files
from edge_runtime.parallel import ordered_map
from trainer.data.example import label_keys, name_key
from trainer.data.formats.annotation import Annotation
from trainer.data.formats.coco import is_coco, read_coco
from trainer.data.formats.exports import mentions, worth_naming
from trainer.data.formats.labelme import read_labelme
from trainer.data.formats.layout import surroundings
from trainer.data.formats.masks import find_masks, has_mask_name, is_preview, read_mask
from trainer.data.formats.pairing import Pairing, only
from trainer.data.formats.splits import is_list
from trainer.data.formats.voc import read_voc, read_voc_tags
from trainer.data.formats.yolo import YoloReader
from trainer.data.pictures import is_made


@dataclass(frozen=True)
class Marks:
    """What the files of a set say about some of its photos."""

    annotations: dict[Path, Annotation]
    masks: dict[Path, list[Annotation]]
    unread: list[Path]
    """The files that may hold a photo or marks, and were not read."""
    notes: list[str]


class Contents:
    """The files in a folder, sorted into photos, masks and others. Every path is absolute."""

    def __init__(self, root: Path) -> None:
        self._root, self.files = root, [path for path in list_files(root) if not is_made(path.relative_to(root))]
        self._top, around = surroundings(root)
        images = [path for path in self.files if is_image(path)]
        self._spare = _spare_copies(images)
        images = [image for image in images if image not in self._spare]
        nearby = [path for path in around if is_image(path)]
        self.masks = find_masks(self._top, images + [path for path in nearby if has_mask_name(self._top, path)])
        self.photos = [image for image in images if image not in self.masks]
        self._all_photos = self.photos + [image for image in nearby if image not in self.masks]
        self._others = [path for path in self.files + around if not is_image(path)]

    def marks(self, chosen: Sequence[Path]) -> Marks:
        """Read the label files and masks of the `chosen` photos."""
        pairing, wanted = Pairing(self._top, self._all_photos), set(chosen)
        found, rest = _read_label_files(self._others, pairing, wanted)
        unread = sorted(self._spare)
        tags = read_voc_tags(self._others)
        for path in worth_naming(rest):
            if is_list(self._root, path) or not (self._root in path.parents or mentions(path, chosen)):
                continue
            if path.suffix.lower() == ".json" and is_coco(path):
                found += read_coco(path, self._all_photos).items()
            else:
                unread.append(path)
        annotations = {
            photo: replace(annotation, shapes=(*annotation.shapes, *tags.get(annotation.source, ())))
            for photo, annotation in _one_each([pair for pair in found if pair[0] in wanted]).items()
        }
        masks, notes = self._read_masks(pairing, wanted)
        return Marks(annotations, masks, unread, notes)

    def _read_masks(self, pairing: Pairing, wanted: set[Path]) -> tuple[dict[Path, list[Annotation]], list[str]]:
        owners = {mask: pairing.of_mask(mask) for mask in sorted(self.masks) if not is_preview(self._top, mask)}
        used = {mask: only(mask, photos) for mask, photos in owners.items() if wanted.intersection(photos)}
        masks = defaultdict(list)
        for photo, annotation in zip(used.values(), ordered_map(read_mask, used), strict=True):
            masks[photo].append(annotation)
        notes = [f"Masks were read as the places of defects: {len(used)}, such as {min(used)}."] if used else []
        if lone := [mask for mask, photos in owners.items() if not photos and self._root in mask.parents]:
            notes.append(
                f"Masks that belong to no photo were left out: {len(lone)}, such as {lone[0]}. To use a mask, name it "
                "like its photo, as in NAME_mask.png."
            )
        return dict(masks), notes


def _spare_copies(images: Sequence[Path]) -> set[Path]:
    """The files that cannot be decoded, where the camera saved a JPEG or the like beside each."""
    readable = {(image.parent, name_key(image.stem)) for image in images if image.suffix.lower() in IMAGE_SUFFIXES}
    unreadable = (image for image in images if image.suffix.lower() not in IMAGE_SUFFIXES)
    return {image for image in unreadable if (image.parent, name_key(image.stem)) in readable}


def _read_label_files(
    files: Sequence[Path], pairing: Pairing, wanted: set[Path]
) -> tuple[list[tuple[Path, Annotation]], list[Path]]:
    """The annotations in the files that are named like a wanted photo; and the files that belong to no photo."""
    readers: dict[str, Callable[[Path], Annotation | None]] = {
        ".json": read_labelme,
        ".xml": read_voc,
        ".txt": YoloReader().read,
    }
    found, rest = [], []
    for path in files:
        read = readers.get(path.suffix.lower())
        photos = pairing.of_label_file(path) if read else []
        if photos and wanted.isdisjoint(photos):
            continue
        if photos and read and (annotation := read(path)):
            found.append((only(path, photos), annotation))
        else:
            rest.append(path)
    return found, rest


def _one_each(found: list[tuple[Path, Annotation]]) -> dict[Path, Annotation]:
    """A set that was converted has each image's labels in two formats. They must agree."""
    annotations: dict[Path, Annotation] = {}
    for image, annotation in found:
        first = annotations.setdefault(image, annotation)
        if label_keys(shape.label for shape in first.shapes) != label_keys(shape.label for shape in annotation.shapes):
            raise BeltsightError(f"{image}: has other labels in {first.source} than in {annotation.source}. Keep one.")
    return annotations
