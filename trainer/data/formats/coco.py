"""COCO: one JSON file for many images."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat

from edge_runtime.errors import BeltsightError
from trainer.data.example import name_key
from trainer.data.formats.annotation import Annotation, Shape, read_json
from trainer.data.formats.text import read_bytes


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Category(BaseModel):
    id: int | str
    name: str = Field(pattern=r"[^\s;.,]")


class _Attributes(BaseModel):
    rotation: FiniteFloat = 0
    """In degrees. CVAT stores a turned box as it was before the turn."""


class _Mark(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | tuple[()] | None = None
    segmentation: list[list[FiniteFloat]] | list[FiniteFloat] | dict[str, Any] | None = None
    keypoints: list[Any] | None = None
    attributes: _Attributes | list[Any] | None = None


class _CocoFile(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Mark]


def is_coco(path: Path) -> bool:
    """Whether a JSON file is meant as COCO, even if it is damaged."""
    content = read_bytes(path).replace(b"\0", b"")
    return b'"file_name"' in content and b'"annotations"' in content and b'"categor' in content


def read_coco(path: Path, images: Sequence[Path]) -> dict[Path, Annotation]:
    """The annotation of each of `images` that the file lists. It may list no others."""
    file = read_json(path, _CocoFile, "COCO JSON")
    names = {str(category.id): category.name for category in file.categories}
    shapes: dict[str, list[Shape]] = {str(image.id): [] for image in file.images}
    if len(shapes) < len(file.images) or len(names) < len(file.categories):
        raise BeltsightError(f"{path}: gives one id to two images or categories. Export it again, as one set.")
    for number, mark in enumerate(file.annotations, 1):
        if str(mark.image_id) not in shapes or str(mark.category_id) not in names:
            raise BeltsightError(
                f"{path}, annotation {number}: image {mark.image_id} or category {mark.category_id} is not in the "
                "file. Export it again."
            )
        shapes[str(mark.image_id)].append(_shape(f"{path}, annotation {number}", names[str(mark.category_id)], mark))
    by_name = defaultdict(list)
    for image in images:
        by_name[name_key(image.name)].append(image)
    annotations = {}
    for entry in file.images:
        written = Path(entry.file_name.replace("\\", "/"))
        image = _find(path, written, by_name[name_key(written.name)])
        if image in annotations:
            raise BeltsightError(f"{path}: lists {image} twice. Keep one entry.")
        size = (entry.width, entry.height) if entry.width and entry.height else None
        annotations[image] = Annotation(path, tuple(shapes[str(entry.id)]), size)
    return annotations


def _shape(place: str, name: str, mark: _Mark) -> Shape:
    """The box around a mark's polygons if it has some and no box; and otherwise its box, turned as it was drawn."""
    if mark.bbox and any(mark.bbox):
        x, y, width, height = mark.bbox
        if 0 < max(width, height) < 1 and max(x, y) <= 1:
            raise BeltsightError(f"{place}: its bbox {list(mark.bbox)} covers no pixel. Give it in pixels.")
        box = Shape.around(name, (x, x + width), (y, y + height))
        # The box around a mask, such as CVAT makes of an ellipse, is turned already.
        if isinstance(mark.attributes, _Attributes) and not isinstance(mark.segmentation, dict):
            return box.turned(mark.attributes.rotation)
        return box
    outlines = mark.segmentation if isinstance(mark.segmentation, list) else []
    numbers = [number for part in outlines for number in (part if isinstance(part, list) else [part])]
    if len(numbers) % 2 or (not numbers and (isinstance(mark.segmentation, dict) or mark.keypoints)):
        raise BeltsightError(f"{place}: has marks, but neither a bbox nor a whole polygon. Export it with boxes.")
    return Shape.around(name, numbers[::2], numbers[1::2])


def _find(path: Path, written: Path, namesakes: list[Path]) -> Path:
    """Tools write paths from various roots. Namesakes are told apart by their folders, then by the JSON's place."""

    def fit(image: Path) -> tuple[int, bool, bool, bool, bool]:
        ours, theirs = ([name_key(part) for part in each.parts] for each in (image, written))
        shared = max(n for n in range(len(theirs) + 1) if n == 0 or ours[-n:] == theirs[-n:])
        folder = image.parent
        near = folder == path.parent, path.parent in image.parents, folder.name.lower() in path.stem.lower()
        return shared, *near, image.name == written.name

    if not namesakes:
        raise BeltsightError(f"{path}: lists {str(written)!r}, which is not among the photos. Copy it in beside them.")
    best, *others = sorted(namesakes, key=fit, reverse=True)
    if others and fit(others[0]) == fit(best):
        raise BeltsightError(f"{path}: {str(written)!r} may be {best} or {others[0]}. Add its folder to file_name.")
    return best
