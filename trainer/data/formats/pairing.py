"""Which photo a label file or a mask belongs to."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from edge_runtime.errors import BeltsightError
from trainer.data.example import GOOD_NAMES, name_key
from trainer.data.formats.layout import IMAGE_FOLDERS, MASK_WORD, split_of

_SEPARATORS = "_-."
_PHOTO_WORD = re.compile(r"^(?:image|img)(?![a-z])|(?<![a-z])(?:image|img|rgb|leftimg8bit)$")


class Pairing:
    """Pairs files by their names, and tells namesakes apart by their folders. Every path lies below `top`."""

    def __init__(self, top: Path, photos: Sequence[Path]) -> None:
        self._top = top
        self._places = {folder: self._place(folder) for folder in {photo.parent for photo in photos}}
        self._known = frozenset().union(*self._places.values())
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_bare_name: dict[str, list[Path]] = defaultdict(list)
        for photo in photos:
            self._by_name[name := name_key(photo.stem)].append(photo)
            self._by_bare_name[_PHOTO_WORD.sub("", name).strip(_SEPARATORS)].append(photo)

    def of_label_file(self, path: Path) -> list[Path]:
        """The photos that fit a label file best. There are several if it is ambiguous."""
        return self._best(self._by_name.get(name_key(path.stem), []), path.parent, path.stem)

    def of_mask(self, path: Path) -> list[Path]:
        """Likewise for a mask: NAME, NAME_mask, NAME_mask2, mask_NAME, or any file in a folder called NAME."""
        stem = name_key(path.stem)
        names = [
            stem,
            MASK_WORD.sub("", stem).strip(_SEPARATORS),
            re.sub(r"[_.-]?(?:mask|[_.-][a-z]+)[_-]?\d*$", "", stem),
        ]
        tries = [(index.get(name), path.parent) for index in (self._by_name, self._by_bare_name) for name in names]
        if path.parent != self._top:
            tries.append((self._by_name.get(name_key(path.parent.name)), path.parent.parent))
        photos = next(filter(None, (self._best(found or [], folder, path.stem) for found, folder in tries)), [])
        for unlikely in (GOOD_NAMES, ("train", "val", "private")):  # as in MVTec, where names repeat in every folder
            photos = [photo for photo in photos if self._places[photo.parent].isdisjoint(unlikely)] or photos
        return photos

    def _best(self, namesakes: list[Path], folder: Path, stem: str) -> list[Path]:
        place = self._place_of_marks(folder) if namesakes else frozenset()
        fits = {
            photo: (photo.parent == folder, self._places[photo.parent] == place, photo.stem == stem)
            for photo in namesakes
            if photo.parent == folder or place <= self._places[photo.parent]
        }
        best = max(fits.values(), default=None)
        return [photo for photo, fit in fits.items() if fit == best]

    def _place(self, folder: Path) -> frozenset[str]:
        """The names in a folder's path that tell its photos from others."""
        return frozenset(map(_folder_key, folder.relative_to(self._top).parts)) - IMAGE_FOLDERS

    def _place_of_marks(self, folder: Path) -> frozenset[str]:
        """The same, without the folder that is only there to hold marks. That one may have any name."""
        foreign = (place := self._place(folder)) - self._known
        holders = {name for name in foreign if MASK_WORD.search(name)} or (foreign if len(foreign) == 1 else set())
        rests = {_folder_key(MASK_WORD.sub("", name).strip(_SEPARATORS)) for name in holders}  # hole_masks/
        return place - holders | rests & self._known


def only(source: Path, photos: list[Path]) -> Path:
    """The one photo that `source` belongs to."""
    if len(photos) > 1:
        raise BeltsightError(f"{source}: may belong to {photos[0]} or to {photos[1]}. Rename or remove one of them.")
    return photos[0]


def _folder_key(name: str) -> str:
    return split_of(name) or name_key(name)
