"""YOLO: a text file for each image, and one list of class names."""

import re
from pathlib import Path

import yaml

from edge_runtime.errors import BeltsightError
from trainer.data.example import split_labels
from trainer.data.formats.annotation import Annotation, Shape
from trainer.data.formats.text import read_bytes, read_text

_FIRST_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*+\d++([ \t]++[-+.\de]++){4}")
_MAX_YAML_CHARACTERS = 2**20
_LEVELS_UP = 3
"""From labels/train/ or train/labels/ to the root of the set."""
_OVERHANG = 0.5
"""Tools let a box reach past the edge. Further out, the numbers are pixels."""


class YoloReader:
    """Reads the files of one set, and looks for each folder's class names once."""

    def __init__(self) -> None:
        self._names: dict[Path, dict[str, str]] = {}

    def read(self, path: Path) -> Annotation | None:
        """Its boxes or polygons. None for other text, such as a camera's notes."""
        if path.parent not in self._names:
            self._names[path.parent] = _find_names(path.parent)
        if not (names := self._names[path.parent]):
            if _FIRST_LINE.match(read_bytes(path)):
                raise BeltsightError(
                    f"{path}: is a YOLO file without class names. Put classes.txt beside it, with one name a line."
                )
            return None
        rows = enumerate(read_text(path).splitlines(), 1)
        shapes = tuple(_shape(f"{path}, line {number}", line.split(), names) for number, line in rows if line.strip())
        return Annotation(path, shapes, relative=True)


def _shape(place: str, words: list[str], names: dict[str, str]) -> Shape:
    try:
        index, *numbers = map(float, words)
    except ValueError as error:
        raise BeltsightError(f"{place}: is not a row of numbers. Write: class x y width height.") from error
    if not split_labels(name := names.get(f"{index:g}", "")):
        raise BeltsightError(f"{place}: class {words[0]} has no name. Add it to the class names, which count from 0.")
    if not all(-_OVERHANG <= number <= 1 + _OVERHANG for number in numbers):
        raise BeltsightError(f"{place}: has numbers outside 0 to 1. Give them as shares of the width and height.")
    if len(numbers) in (4, 5):  # the fifth is a detector's confidence
        x, y, width, height = numbers[:4]
        return Shape.around(name, (x - width / 2, x + width / 2), (y - height / 2, y + height / 2))
    if len(numbers) < 4 or len(numbers) % 2:
        raise BeltsightError(f"{place}: is neither a box nor a polygon. Write: class x y width height.")
    return Shape.around(name, numbers[::2], numbers[1::2])


def _find_names(folder: Path) -> dict[str, str]:
    """Each class's name by its number, from the nearest list in or above `folder`."""
    for place in [folder, *folder.parents][:_LEVELS_UP]:
        for path in (*place.glob("classes.txt"), *sorted(place.glob("[!.]*.names"))):
            return {str(number): name for number, name in enumerate(read_text(path).strip().splitlines())}
        for path in sorted((*place.glob("[!.]*.yaml"), *place.glob("[!.]*.yml"))):
            if re.search(rb"(?m)^(\xef\xbb\xbf)?names\s*:", read_bytes(path)):
                return _yaml_names(path)
    return {}


def _yaml_names(path: Path) -> dict[str, str]:
    if len(text := read_text(path)) > _MAX_YAML_CHARACTERS:
        raise BeltsightError(f"{path}: is over the limit of 1 MiB for a YAML file. Keep only the class names in it.")
    try:
        names = yaml.load(text, yaml.BaseLoader)["names"]  # builds only strings, so `no` and `007` stay names
    except (yaml.YAMLError, RecursionError, KeyError, TypeError) as error:
        raise BeltsightError(f"{path}: is not valid YAML: {' '.join(str(error).split())[:200]}") from error
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not (names and isinstance(names, dict) and all(isinstance(name, str) for name in names.values())):
        raise BeltsightError(f"{path}: its names are not a list of classes. Write: names: [hole, stain]")
    return names
