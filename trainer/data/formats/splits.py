"""A set that comes already divided. Its test images are kept out of training, and are what `evaluate` measures."""

import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Literal

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.files import is_image
from trainer.data.formats.finding import IMAGE_FOLDERS
from trainer.data.formats.text import read_text

Purpose = Literal["train", "evaluate"]

_LISTS = {"trainval": "train", "train": "train", "val": "val", "valid": "val", "test": "test"}
_SPLIT = re.compile(
    r"(?:obj_)?(?:(?P<train>train(?:ing)?)|(?P<val>val|valid|validation)|(?P<test>test(?:ing)?))(?:\d{4}|_data)?"
)


def choose_split(root: Path, images: Sequence[Path], purpose: Purpose) -> tuple[dict[Path, tuple[str, ...]], list[str]]:
    """The images for `purpose`, each with its folders below the split; and a note if others were left out."""
    places = {image: _place(image.relative_to(root).parts[:-1]) for image in images}
    listed = {} if any(split for split, _ in places.values()) else _read_lists(root)
    if listed:
        places = {
            image: (listed.get((image.parent.name, image.stem)) or listed.get(("", image.stem)), folders)
            for image, (_, folders) in places.items()
        }
    splits = {split for split, _ in places.values()}
    if splits == {None} or (None in splits and not listed and not ("train" in splits and len(splits) > 2)):
        return {image: image.relative_to(root).parts[:-1] for image in images}, []  # "test" may be a class's name
    wanted = "train" if purpose == "train" else "test" if "test" in splits else "val"
    chosen = {image: folders for image, (split, folders) in places.items() if split == wanted}
    if not chosen:
        missing = "training" if purpose == "train" else "test"
        raise BeltsightError(f"{root}: is divided into splits, and has no {missing} photos. Give one split's folder.")
    note = (
        f"{root} is divided into splits. Its {len(chosen)} {wanted!r} photos were used, and the other "
        f"{len(images) - len(chosen)} left out. To use another split, give its folder."
    )
    return chosen, [note] if len(chosen) < len(images) else []


def _place(folders: tuple[str, ...]) -> tuple[str | None, tuple[str, ...]]:
    """The split that train/... or images/train/... names, and the folders below it."""
    at = int(bool(folders) and folders[0].lower() in IMAGE_FOLDERS)
    match = _SPLIT.fullmatch(folders[at].lower()) if at < len(folders) else None
    return (match.lastgroup, folders[at + 1 :]) if match else (None, folders)


def _read_lists(root: Path) -> dict[tuple[str, str], str]:
    """By folder and stem, the split of each image in Pascal VOC's or YOLO's lists, if they hold any out."""
    listed = {}
    for folder, (name, split) in product((root / "ImageSets" / "Main", root), _LISTS.items()):
        if (path := folder / f"{name}.txt").is_file():
            for entry in (Path(line.strip().replace("\\", "/")) for line in read_text(path).splitlines()):
                listed[entry.parent.name, entry.stem if is_image(entry) else entry.name] = split
    listed.pop(("", ""), None)
    return listed if len(set(listed.values())) > 1 else {}
