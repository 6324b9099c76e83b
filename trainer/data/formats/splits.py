"""A set that comes already divided. Its test images are kept out of training, and are what `evaluate` measures."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.files import is_image
from trainer.data.example import name_key
from trainer.data.formats.layout import IMAGE_FOLDERS, split_of
from trainer.data.formats.text import read_text

Purpose = Literal["train", "calibrate", "evaluate"]

_WANTED = {"train": ("train",), "calibrate": ("val",), "evaluate": ("test", "val")}
_IN_WORDS = {"train": "training", "calibrate": "validation", "evaluate": "test"}
_ORDER = ("train", "val", "test", "private")


def pick_split(data: Path, splits: Collection[str | None], purpose: Purpose, cure: str) -> tuple[str, list[str]]:
    """The split for `purpose`, given each photo's; and a note if others are left out."""
    wanted = next((split for split in _WANTED[purpose] if split in splits), None)
    if wanted is None:
        raise BeltsightError(
            f"{data}: is divided into splits, and has no {_IN_WORDS[purpose]} photos. To use others, {cure}."
        )
    count = sum(split == wanted for split in splits)
    note = (
        f"{data} is divided into splits. Its {count} {wanted!r} photos were used, and the other "
        f"{len(splits) - count} left out. To use others, {cure}."
    )
    return wanted, [note] if count < len(splits) else []


def choose_split(
    root: Path, images: Sequence[Path], files: Sequence[Path], purpose: Purpose
) -> tuple[dict[Path, tuple[str, ...]], list[str]]:
    """The images for `purpose`, each with its folders below the split; and a note if others were left out."""
    places = {image: _place(image.relative_to(root).parts[:-1]) for image in images}
    listed = {} if any(split for split, _ in places.values()) else _read_lists(root, files)
    if listed:
        places = {
            image: (listed.get(_key(image.parent.name, image.stem)) or listed.get(_key("", image.stem)), folders)
            for image, (_, folders) in places.items()
        }
    splits = {split for split, _ in places.values()}
    if splits == {None} or (None in splits and not listed and not ("train" in splits and len(splits) > 2)):
        return {image: image.relative_to(root).parts[:-1] for image in images}, []  # "test" may be a class's name
    wanted, notes = pick_split(root, [split for split, _ in places.values()], purpose, "give one split's folder")
    return {image: folders for image, (split, folders) in places.items() if split == wanted}, notes


def is_list(root: Path, path: Path) -> bool:
    """Whether a file is one of Pascal VOC's or YOLO's lists of photos."""
    in_place = (path.parent == root and split_of(path.stem)) or path.parent.parent.name.lower() == "imagesets"
    return bool(in_place) and path.suffix.lower() == ".txt"


def _place(folders: tuple[str, ...]) -> tuple[str | None, tuple[str, ...]]:
    """The split that train/... or images/train/... names, and the folders below it."""
    at = next((at for at, name in enumerate(folders) if name.lower() not in IMAGE_FOLDERS), None)
    split = None if at is None else split_of(folders[at])
    return (split, folders[at + 1 :]) if split and at is not None else (None, folders)


def _read_lists(root: Path, files: Sequence[Path]) -> dict[tuple[str, str], str]:
    """By folder and stem, the split of each image in the lists, if they hold any out."""
    lists = {path: split for path in files if is_list(root, path) and (split := split_of(path.stem))}
    main = {path: split for path, split in lists.items() if path.parent == root or path.parent.name.lower() == "main"}
    listed = {}
    for path, split in sorted((main or lists).items(), key=lambda item: _ORDER.index(item[1])):
        for entry in (Path(line.strip().replace("\\", "/")) for line in read_text(path).splitlines()):
            listed[_key(entry.parent.name, entry.stem if is_image(entry) else entry.name)] = split
    listed.pop(("", ""), None)
    return listed if len(set(listed.values())) > 1 else {}


def _key(folder: str, stem: str) -> tuple[str, str]:
    return name_key(folder), name_key(stem)
