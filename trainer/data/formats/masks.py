"""Masks: telling them from photos, and reading the defects that they mark."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import IntEnum, auto
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import BeltsightError, FrameError
from edge_runtime.frames.decode import Frame, ImageFile, load_image, read_image
from edge_runtime.frames.headers import read_header
from edge_runtime.parallel import ordered_map
from trainer.data.example import GOOD_NAMES, name_key
from trainer.data.formats.annotation import Annotation, Shape
from trainer.data.formats.layout import MASK_WORD
from trainer.data.formats.text import read_text

_NEVER_PHOTOS = re.compile(r"ground[_ -]?truths?|segmentation(class|object).*|annotationsvisualization|masks_human")
_PREVIEWS = re.compile(r".*visualization|masks_human")
"""Folders of photos with their marks painted on."""
_PLAINLY_MASK = re.compile(r"(^|/)(masks|gt)/|[_-](mask|gt)\d*\.\w+$")
"""Names that no class or photo has. Under them a mask may have any number of colours."""
_MAX_LEVELS = 16
_MAX_BYTES_A_PIXEL, _HEADER_BYTES = 0.25, 2048
"""A mask compresses to less, so most photos need no decoding to be told from one."""
_FLAT = 0.6
"""In a mask, more than this share of the pixels equal their neighbours. A camera's noise leaves far fewer."""
_SOFT_EDGE = np.ones((11, 11), np.uint8)


class _Look(IntEnum):
    """From least to most like a mask."""

    PHOTO = auto()
    FLAT = auto()
    """Mostly one level, as a part on a saturated background is."""
    SOFT = auto()
    """Black and white with blurred edges, as a mask is after resizing or JPEG."""
    DRAWN = auto()
    BLANK = auto()


def find_masks(top: Path, images: Sequence[Path]) -> set[Path]:
    """The masks among `images`, which lie below `top`.

    A name alone does not make a mask, since `label` may be a class. Nor does a look alone, where a camera gives black
    and white. So an image needs a mask's look, and either a mask's name or plain photos around it.
    """
    certain = {image for image in images if _in_folder(_NEVER_PHOTOS, top, image)}
    others = [image for image in images if image not in certain]
    named = {image for image in others if has_mask_name(top, image)}
    namesakes = defaultdict(list)
    for image in others:
        namesakes[image.parent, name_key(image.stem)].append(image)
    pairs = [pair for pair in namesakes.values() if len(pair) > 1]
    suspects = named.union(*pairs)
    looks = dict(zip(others, ordered_map(lambda image: _look(image, image in suspects), others), strict=True))
    masks = certain | {image for image in named if looks[image] > _Look.FLAT}
    masks |= {
        image
        for image in named
        if looks[image] is _Look.FLAT and _PLAINLY_MASK.search(image.relative_to(top).as_posix().lower())
    }
    for pair in pairs:  # such as NAME.jpg and NAME.png
        if (photo := min(looks[image] for image in pair)) <= _Look.FLAT:
            masks.update(image for image in pair if looks[image] > photo)
    return masks | _by_look_alone({image: look for image, look in looks.items() if image not in masks})


def has_mask_name(top: Path, image: Path) -> bool:
    """Whether the image's name, or that of a folder of it below `top`, is one that masks have."""
    return any(MASK_WORD.search(name.lower()) for name in image.relative_to(top).with_suffix("").parts)


def is_preview(top: Path, mask: Path) -> bool:
    """Whether it only shows marks to people, and cannot be read for them."""
    return _in_folder(_PREVIEWS, top, mask)


def read_mask(path: Path) -> Annotation:
    """A box around each patch. The boxes have no class, unless CVAT's labelmap.txt names their colours."""
    file = load_image(path)
    image = _with_alpha_as_marks(file)
    names = _class_colours(path)
    colours = _packed(image)
    if names:
        background = next((colour for colour, name in names.items() if name_key(name) == "background"), 0)
        layers = defaultdict(list)
        for colour in set(np.unique(colours).tolist()) - {background}:
            layers[names.get(colour, "")].append(colour)
        marked = {name: np.isin(colours, chosen) for name, chosen in layers.items()}
    else:
        marked = {"": _foreground(np.atleast_3d(image).max(axis=2), file.header.format == "jpeg")}
    shapes = tuple(
        Shape(name, (x, y, x + width, y + height))
        for name, layer in marked.items()
        for x, y, width, height in cv2.connectedComponentsWithStats(layer.astype(np.uint8))[2][1:, :4].tolist()
    )
    return Annotation(path, shapes, (image.shape[1], image.shape[0]))


def _in_folder(pattern: re.Pattern[str], top: Path, image: Path) -> bool:
    return any(pattern.fullmatch(name.lower()) for name in image.relative_to(top).parts[:-1])


def _by_look_alone(looks: Mapping[Path, _Look]) -> set[Path]:
    """Masks under other names. A blank image may be a frame with the lamp off, so it counts only among masks."""
    if 3 * sum(look is _Look.PHOTO for look in looks.values()) < len(looks):
        return set()
    photos = {image for image, look in looks.items() if look <= _Look.FLAT}
    stems = {image.with_suffix("") for image in photos}
    drawn = [image for image in looks if looks[image] is _Look.DRAWN and name_key(image.parent.name) not in GOOD_NAMES]
    photo_folders = {folder for parent in {image.parent for image in photos} for folder in (parent, *parent.parents)}
    mask_folders = {folder for image in drawn for folder in image.parents} - photo_folders
    return {*drawn} | {
        image
        for image in looks.keys() - photos
        if image.parent / re.sub(r"[_.-][A-Za-z]+$", "", image.stem) in stems
        or mask_folders.intersection(image.parents)
    }


def _look(path: Path, suspect: bool) -> _Look:
    """A file that cannot be read counts as a photo, and is refused as one later."""
    try:
        with path.open("rb") as file:
            header = read_header(file)
        dense = path.stat().st_size > _MAX_BYTES_A_PIXEL * header.width * header.height + _HEADER_BYTES
        if header.compressed and dense and not suspect:
            return _Look.PHOTO
        image = read_image(path)
    except (OSError, FrameError):
        return _Look.PHOTO
    rows = image[:: 1 + len(image) // 64]
    if image.shape[1] < 2 or (rows[:, 1:] == rows[:, :-1]).mean() < _FLAT:
        return _Look.PHOTO
    grey = np.atleast_3d(image).max(axis=2)
    if grey.min() == grey.max():
        return _Look.BLANK
    if len(np.unique(grey)) <= _MAX_LEVELS and (suspect or grey.min() == 0):
        return _Look.DRAWN
    inside = cv2.erode((grey > 0.15 * grey.max()).astype(np.uint8), _SOFT_EDGE) > 0
    return _Look.SOFT if grey.min() == 0 and (grey[inside] > 0.85 * grey.max()).all() else _Look.FLAT


def _with_alpha_as_marks(file: ImageFile) -> Frame:
    """A brush layer is one colour all over, and transparent where nothing was painted."""
    image = file.decode()
    if file.header.format == "png" and (image == image[0, 0]).all():
        layers = cv2.imdecode(np.frombuffer(file.content, np.uint8), cv2.IMREAD_UNCHANGED)
        if layers is not None and layers.shape[2:] == (4,) and not layers[..., 3].all():
            return layers[..., 3]  # type: ignore[return-value]
    return image


def _foreground(grey: NDArray, lossy: bool) -> NDArray[np.bool_]:
    """What is not black; or what is, where it lies on white that reaches all the way round."""
    marked = grey > (grey.max() / 2 if lossy or len(np.unique(grey)) > _MAX_LEVELS else 0)
    framed = marked[[0, -1]].all() and marked[:, [0, -1]].all()
    return ~marked if framed and 0.5 < marked.mean() < 1 else marked


def _packed(image: Frame) -> NDArray[np.int32]:
    """Each pixel's colour as 0xRRGGBB. In a mask of one channel, a pixel is its class's number, and is negated."""
    if image.ndim == 2:
        return -image.astype(np.int32)
    return image[..., :3].astype(np.int32) @ np.array([1, 1 << 8, 1 << 16], np.int32)


def _class_colours(mask: Path) -> dict[int, str]:
    """Each class by its packed colour and number, from rows such as `hole:250,50,83::` beside SegmentationClass/."""
    tops = [folder.parent for folder in mask.parents if folder.name.lower() == "segmentationclass"]
    names: dict[int, str] = {}
    for path in (path for top in tops[:1] for path in top.iterdir() if path.name.lower() == "labelmap.txt"):
        rows = [row for row in map(str.strip, read_text(path).splitlines()) if row and not row.startswith("#")]
        for number, row in enumerate(rows):
            if not (match := re.match(r"([^:]+):\s*(\d{1,3}),\s*(\d{1,3}),\s*(\d{1,3})", row)):
                raise BeltsightError(f"{path}: {row[:60]!r} is not a class and its colour. Write: hole:250,50,83::")
            red, green, blue = map(int, match.groups()[1:])
            names.setdefault(-number, match[1])
            names[red << 16 | green << 8 | blue] = match[1]
    return names
