"""Copies of one photo, and photos of one piece. On both sides of a split they would flatter the reported rates."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.decode import Frame, read_image
from trainer.data.example import Example, label_keys
from trainer.data.likeness import MAX_SHOTS, Thumbnail, thumbnail, twins
from trainer.progress import ProgressBar, in_parallel, silent

RESAVED_LEVELS = (24, 3)
"""The most, out of 255, that saving a photo again changes one pixel, and the mean of 5 x 5."""
RESAVED_SHARE = 0.25
"""Saving again changes pixels all over. A faint defect changes fewer than this share."""
CHAIN_LENGTHS = 5

Pair = tuple[Example, Example]


@dataclass(frozen=True)
class Fingerprint:
    """Exact copies share the `digest`, in any lossless format."""

    digest: bytes
    thumbnail: Thumbnail

    @classmethod
    def of(cls, image: Frame) -> "Fingerprint":
        """The fingerprint of a decoded image."""
        if image.dtype == np.uint16 and not (image % 257).any():
            image = (image // 257).astype(np.uint8)
        if image.ndim == 3 and colourfulness(image)[1] == 0:
            image = image[..., 0]
        digest = hashlib.sha256(str(image.shape).encode())
        digest.update(np.ascontiguousarray(image).data)
        return cls(digest.digest(), thumbnail(image))


@dataclass(frozen=True)
class Distinct:
    """The examples without exact copies, with near-identical ones in one group; and what the user should know."""

    examples: list[Example]
    notes: list[str]


def colourfulness(image: Frame) -> tuple[float, float]:
    """The mean and the greatest difference between neighbouring channels, in the image's own levels."""
    if image.ndim == 2:
        return 0, 0
    blue, green, red = cv2.split(image)[:3]
    difference = cv2.max(cv2.absdiff(blue, green), cv2.absdiff(green, red))
    return cv2.mean(difference)[0], float(difference.max())


def without_duplicates(examples: Sequence[Example], progress: ProgressBar = silent, one_each: bool = False) -> Distinct:
    """Read every image once. With `one_each`, near-identical images of one class are dropped too, as a rate needs."""
    prints = in_parallel(lambda example: Fingerprint.of(read_image(example.path)), examples, progress, "Reading photos")
    return sort_out(examples, prints, one_each)


def sort_out(examples: Sequence[Example], prints: Sequence[Fingerprint], one_each: bool = False) -> Distinct:
    """Like `without_duplicates`, for images that have been read. One image under two sets of labels is refused."""
    groups = DisjointSet(example.group for example in examples)
    originals: dict[bytes, Example] = {}
    copies = []
    for example, fingerprint in zip(examples, prints, strict=True):
        if original := originals.get(fingerprint.digest):
            if _disagree(original, example):
                raise _contradiction(original, example)
            groups.merge(original.group, example.group)
            copies.append((original, example))
            example = replace(original, boxes=tuple(sorted({*original.boxes, *example.boxes})))
        originals[fingerprint.digest] = example
    kept = list(originals.values())
    thumbnails = {fingerprint.digest: fingerprint.thumbnail for fingerprint in prints}
    alike = [(kept[one], kept[two]) for one, two in twins([thumbnails[digest] for digest in originals])]
    for first, second in alike:
        if _disagree(first, second) and _is_resaved(read_image(first.path), read_image(second.path)):
            raise _contradiction(first, second)
    joined = [(first, second) for first, second in _links(kept, alike) if groups.merge(first.group, second.group)]

    notes = _note(copies, "exact copies were left out")
    if one_each:
        repeats: dict[Example, Pair] = {}
        for first, second in alike:
            if first not in repeats and not _disagree(first, second):
                repeats.setdefault(second, (first, second))
        notes += _note(list(repeats.values()), "near-identical photos were left out")
        kept = [example for example in kept if example not in repeats]
    else:
        notes += _note(joined, "near-identical photos were put in one group with their twins")
    notes += _note([pair for pair in alike if _disagree(*pair)], "near-identical photos differ in their labels")
    names = {group: name for subset in groups.subsets() for name in [min(subset)] for group in subset}
    return Distinct([replace(example, group=names[example.group]) for example in kept], notes)


def _links(examples: Sequence[Example], alike: Sequence[Pair]) -> Iterator[Pair]:
    """The pairs to join. Frames of a slow belt each overlap the next, and that chain is cut into a few lengths."""
    pieces, class_sizes = DisjointSet(examples), Counter(example.labels for example in examples)
    for first, second in alike:
        longest = max(MAX_SHOTS, max(class_sizes[first.labels], class_sizes[second.labels]) // CHAIN_LENGTHS)
        if pieces.subset_size(first) + pieces.subset_size(second) <= longest and pieces.merge(first, second):
            yield first, second


def _is_resaved(first: Frame, second: Frame) -> bool:
    """Whether they differ only as compression makes them: a little everywhere, and nowhere enough to be a defect."""
    if first.shape != second.shape or first.dtype != np.uint8 or second.dtype != np.uint8:
        return False
    difference = cv2.subtract(first, second, dtype=cv2.CV_16S)
    pixel, patch = RESAVED_LEVELS
    return bool(
        np.count_nonzero(difference) > RESAVED_SHARE * difference.size
        and np.abs(difference).max() <= pixel
        and np.abs(cv2.blur(difference, (5, 5))).max() <= patch
    )


def _disagree(first: Example, second: Example) -> bool:
    return label_keys(first.labels) != label_keys(second.labels)


def _contradiction(first: Example, second: Example) -> BeltsightError:
    return BeltsightError(
        f"{first.path} ({';'.join(first.labels)}) and {second.path} ({';'.join(second.labels)}) are the same photo "
        "under different labels. Remove the wrong one or, if it shows both defects, label one copy with both, as in "
        "'hole;stain'."
    )


def _note(pairs: Sequence[Pair], what: str) -> list[str]:
    return [
        f"{what.capitalize()}: {len(pairs)}, such as {second.path} (like {first.path})." for first, second in pairs[:1]
    ]
