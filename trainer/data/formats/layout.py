"""What the names of folders mean in the layouts of public sets and labelling tools, in any letter case."""

import re
from pathlib import Path

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.files import list_files
from trainer.data.example import name_key

IMAGE_FOLDERS = frozenset({"images", "image", "jpegimages", "img", "imgs", "data", "rgb"})
_PART_FOLDERS = IMAGE_FOLDERS - {"data"}
"""A folder called data is usually a whole set, and what lies beside it has nothing to do with it."""
LABEL_FOLDERS = frozenset({"labels", "label", "annotations", "annotation"})
MASK_WORD = re.compile(
    r"(?<![a-z])(?:masks?|gts?|labels?|segs?|segmentations?(?:class|object)?|ann|annos?|ground[_ -]?truths?)(?![a-z])"
    r"|annot(?:ation)?s?$|gtfine.*|segmentation(?:class|object).*",
)
"""What marks a name, in lower case, as a mask's or as that of a folder of masks."""
_SPLIT = re.compile(
    r"(?:obj_)?(?:(?P<train>train(?:ing|val)?)|(?P<val>val|valid|validation|dev)|(?P<test>test(?:ing|_public)?)"
    r"|(?P<private>test_private(?:_mixed)?))(?:\d{4}|[_-]?(?:data|set|images))?"
)
_MAX_LEVELS_UP = 2


def split_of(name: str) -> str | None:
    """The split that a name stands for: train, val, test, or private for test photos that come without labels."""
    match = _SPLIT.fullmatch(name_key(name))
    return match.lastgroup if match else None


def surroundings(folder: Path) -> tuple[Path, list[Path]]:
    """The top of the set that `folder` is a part of, and the files around `folder` that may belong to that set.

    The marks for ROOT/test or ROOT/images lie elsewhere under ROOT. Only folders with a layout's names are entered.
    """
    top, files = folder, list[Path]()
    for _ in range(_MAX_LEVELS_UP):
        if not (_holds_photos(top.name) or (top == folder and top.parent.name.lower() in _PART_FOLDERS)):
            break
        try:
            for path in sorted(top.parent.glob("[!.]*")):
                if path.is_file():
                    files.append(path)
                elif path != top and (_holds_photos(path.name) or _holds_marks(path.name)):
                    files += list_files(path)
        except (OSError, BeltsightError):  # what the user did not give need not be readable
            break
        top = top.parent
    return top, files


def _holds_marks(name: str) -> bool:
    rest, count = MASK_WORD.subn("", name.lower())
    return count > 0 and (not (rest := rest.strip(" _-")) or _holds_photos(rest))


def _holds_photos(name: str) -> bool:
    return name.lower() in _PART_FOLDERS or split_of(name) is not None
