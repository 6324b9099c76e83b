"""YOLO: a text file for each image, and one list of class names."""

import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from edge_runtime.errors import BeltsightError
from trainer.data.example import split_labels
from trainer.data.formats.annotation import Annotation, Shape
from trainer.data.formats.text import read_bytes, read_text

_FIRST_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*+\d++([ \t]++[-+.\de]++){4}")
_NAME_LISTS = ("classes.txt", "_darknet.labels")
_MAX_YAML_CHARACTERS = 2**20
_LEVELS_UP = 3
"""From labels/train/ or train/labels/ to the root of the set."""
_OVERHANG = 0.5
"""Tools let a box reach past the edge. Further out, the numbers are pixels."""


@dataclass(frozen=True)
class _Legend:
    """What a set's list of classes says."""

    names: dict[str, str]
    """Each class's name by its number."""
    keypoints: bool = False
    """Whether a row is a box followed by keypoints, which would otherwise pass for a polygon."""


class YoloReader:
    """Reads the files of one set, and looks for each folder's class names once."""

    def __init__(self) -> None:
        self._legends: dict[Path, _Legend] = {}

    def read(self, path: Path) -> Annotation | None:
        """Its boxes or polygons. None for other text, such as a camera's notes."""
        if path.parent not in self._legends:
            self._legends[path.parent] = _find_legend(path.parent)
        if not (legend := self._legends[path.parent]).names:
            if _FIRST_LINE.match(read_bytes(path)):
                raise BeltsightError(
                    f"{path}: is a YOLO file without class names. Put classes.txt beside it, with one name a line."
                )
            return None
        rows = enumerate(read_text(path).splitlines(), 1)
        shapes = tuple(_shape(f"{path}, line {number}", line.split(), legend) for number, line in rows if line.strip())
        return Annotation(path, shapes, relative=True)


def _shape(place: str, words: list[str], legend: _Legend) -> Shape:
    try:
        index, *numbers = map(float, words)
    except ValueError as error:
        raise BeltsightError(f"{place}: is not a row of numbers. Write: class x y width height.") from error
    if not split_labels(name := legend.names.get(f"{index:g}", "")):
        raise BeltsightError(f"{place}: class {words[0]} has no name. Add it to the class names, which count from 0.")
    numbers = numbers[:4] if legend.keypoints else numbers
    if len(numbers) < 4 or len(numbers) % 2 or (numbers[4:] and _are_keypoints(words[5:])):
        raise BeltsightError(
            f"{place}: is neither a box nor a polygon. It may hold an angle, a confidence, a track or keypoints. "
            "Write: class x y width height. For keypoints, give kpt_shape in data.yaml."
        )
    if not all(-_OVERHANG <= number <= 1 + _OVERHANG for number in numbers):
        raise BeltsightError(f"{place}: has numbers outside 0 to 1. Give them as shares of the width and height.")
    if len(numbers) == 4:
        x, y, width, height = numbers
        if min(width, height) < 0:
            raise BeltsightError(f"{place}: has a box of negative size. Write: class x y width height.")
        return Shape.around(name, (x - width / 2, x + width / 2), (y - height / 2, y + height / 2))
    return Shape.around(name, numbers[::2], numbers[1::2])


def _are_keypoints(words: list[str]) -> bool:
    """Whether they are triples of x, y and a visibility. A polygon on the frame's edge may have a few 0s and 1s."""
    flags = words[2::3]
    visible = all(float(flag) in (0, 1, 2) for flag in flags) and any(float(flag) == 2 for flag in flags)
    return len(words) % 3 == 0 and (visible or (set(flags) <= {"0", "1"} and len(flags) > 2))


def _find_legend(folder: Path) -> _Legend:
    """The nearest list of classes in or above `folder`, and whether a YAML file there declares keypoints."""
    names: dict[str, str] = {}
    for place in [folder, *folder.parents][:_LEVELS_UP]:
        files = sorted(place.glob("[!.]*"))
        for path in files:
            if not names and (path.name.lower() in _NAME_LISTS or path.suffix.lower() == ".names"):
                names = {str(number): name for number, name in enumerate(read_text(path).strip().splitlines())}
        for path in (path for path in files if path.suffix.lower() in (".yaml", ".yml")):
            if re.search(rb"(?m)^(\xef\xbb\xbf)?names\s*:", content := read_bytes(path)):
                keypoints = bool(re.search(rb"(?m)^(\xef\xbb\xbf)?kpt_shape\s*:", content))
                return _Legend(names or _yaml_names(path), keypoints)
    return _Legend(names)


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
