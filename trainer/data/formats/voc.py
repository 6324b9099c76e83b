"""Pascal VOC: an XML file for each image."""

from pathlib import Path
from xml.etree import ElementTree

from edge_runtime.errors import BeltsightError
from trainer.data.example import split_labels
from trainer.data.formats.annotation import Annotation, Shape
from trainer.data.formats.text import read_bytes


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
    shapes = tuple(_shape(path, number, item) for number, item in enumerate(root.iterfind("object"), 1))
    return Annotation(path, shapes, (width, height) if width and height else None)


def _shape(path: Path, number: int, item: ElementTree.Element) -> Shape:
    if not split_labels(name := item.findtext("name", "")):
        raise BeltsightError(f"{path}, object {number}: has no name. Give it its class.")
    if (box := item.find("bndbox")) is None:
        return Shape(name)
    try:
        xs, ys = ([float(box.findtext(axis + end, "")) for end in ("min", "max")] for axis in "xy")
    except ValueError as error:
        raise BeltsightError(f"{path}, object {number}: needs numbers for xmin, ymin, xmax and ymax.") from error
    return Shape.around(name, xs, ys)
