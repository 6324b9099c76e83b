"""Pascal VOC: an XML file for each image."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from edge_runtime.errors import BeltsightError
from trainer.data.example import name_key, split_labels
from trainer.data.formats.annotation import Annotation, Shape
from trainer.data.formats.text import read_bytes, read_text

_NO_OUTLINE = ("attributes", "actions", "parts")


def read_voc(path: Path) -> Annotation | None:
    """Its objects. None for other XML, such as a camera's."""
    content = read_bytes(path)
    if b"<annotation" not in content.replace(b"\0", b""):
        return None
    if b"<!ENTITY" in content.replace(b"\0", b""):  # they can swell a small file past any limit
        raise BeltsightError(f"{path}: is not valid Pascal VOC XML, since it defines entities. Export it again.")
    try:
        root = ElementTree.fromstring(content)
        width, height = (int(float(root.findtext(f"size/{side}") or 0)) for side in ("width", "height"))
    except (ElementTree.ParseError, ValueError, LookupError, OverflowError) as error:
        raise BeltsightError(f"{path}: is not valid Pascal VOC XML ({error}). Export it again, as UTF-8.") from error
    if root.tag != "annotation":
        return None
    items = (item for item in root.iter("object") if item.findtext("deleted", "").strip() != "1")
    shapes = tuple(_shape(f"{path}, object {number}", item) for number, item in enumerate(items, 1))
    segmented = root.findtext("segmented", "").strip() == "1"
    return Annotation(path, shapes, (width, height) if width and height else None, segmented=segmented)


def read_voc_tags(files: Sequence[Path]) -> dict[Path, list[Shape]]:
    """By XML file, the labels of whole images: the rows `NAME 1` in ImageSets/Main/CLASS_SUBSET.txt."""
    documents = {name_key(path.stem): path for path in files if path.suffix.lower() == ".xml"}
    lists = [path for path in files if [name.lower() for name in path.parts[-3:-1]] == ["imagesets", "main"]]
    subsets = sorted((path.stem for path in lists), key=len, reverse=True)
    tags = defaultdict(list)
    for path in lists:
        ending = next((f"_{subset}" for subset in subsets if path.stem.endswith(f"_{subset}")), None)
        label = path.stem.removesuffix(ending) if ending else path.stem.rpartition("_")[0]
        if split_labels(label) and name_key(label) != "background":
            for name in re.findall(r"(?m)^(.*\S)[ \t]+1\s*$", read_text(path)):
                if document := documents.get(name_key(Path(name).name)):
                    tags[document].append(Shape(label))
    return tags


def _shape(place: str, item: ElementTree.Element) -> Shape:
    if not split_labels(name := item.findtext("name", "")):
        raise BeltsightError(f"{place}: has no name. Give it its class.")
    if (box := item.find("bndbox")) is not None:
        left, top, right, bottom = _numbers(place, box, "xmin", "ymin", "xmax", "ymax")
        turns = [each for each in item.iterfind("attributes/attribute") if each.findtext("name") == "rotation"]
        degrees = _numbers(place, turns[0], "value")[0] if turns else 0
        return Shape.around(name, (left, right), (top, bottom)).turned(degrees)
    if (box := item.find("robndbox")) is not None:
        x, y, width, height, radians = _numbers(place, box, "cx", "cy", "w", "h", "angle")
        upright = Shape.around(name, (x - width / 2, x + width / 2), (y - height / 2, y + height / 2))
        return upright.turned(math.degrees(radians % math.pi))
    points = [_numbers(place, point, "x", "y") for point in item.iterfind("polygon/pt")]
    if not points and (others := [part.tag for part in item if len(part) and part.tag not in _NO_OUTLINE]):
        raise BeltsightError(f"{place}: has <{others[0]}> in place of <bndbox>. Export the set as COCO JSON.")
    return Shape.around(name, [x for x, _ in points], [y for _, y in points])


def _numbers(place: str, element: ElementTree.Element, *tags: str) -> list[float]:
    with suppress(ValueError):
        if all(map(math.isfinite, numbers := [float(element.findtext(tag, "")) for tag in tags])):
            return numbers
    raise BeltsightError(f"{place}: needs numbers for {', '.join(tags)} in <{element.tag}>.")
