"""The photos that a model learnt from. On those it does better than it will on the line, so they cannot measure it."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from edge_runtime.errors import FrameError
from edge_runtime.frames.prepare import FrameSpec, Pixels
from trainer.data.audit import read_pixels
from trainer.data.example import Example, label_keys, own_group
from trainer.data.likeness import Thumbnail, thumbnail, twins
from trainer.progress import ProgressBar, in_parallel


class Learnt(Protocol):
    """What a training state remembers of a photo."""

    @property
    def name(self) -> str: ...
    @property
    def labels(self) -> tuple[str, ...]: ...
    @property
    def group(self) -> str: ...
    @property
    def digest(self) -> str: ...


def pixel_digest(pixels: Pixels) -> str:
    """The digest by which a training state knows a photo, whatever its name or lossless format."""
    return hashlib.blake2b(pixels.data, digest_size=8).hexdigest()


def without_known(
    examples: Sequence[Example], learnt: Sequence[Learnt], frame: FrameSpec, progress: ProgressBar
) -> tuple[list[Example], list[str]]:
    """The examples that are new to a model, and notes on the others.

    A state holds no pixels. So a copy that was compressed, resized or turned is found only while the original is
    among `examples`, or still where training read it.
    """

    def look(example: Example) -> tuple[str, Thumbnail]:
        return pixel_digest(pixels := read_pixels(example.path, frame)), _thumbnail(pixels)

    looks = in_parallel(look, examples, progress, "Looking for training photos")
    by_digest = {image.digest: image for image in learnt}
    same = [example for example, (digest, _) in zip(examples, looks, strict=True) if digest in by_digest]
    fresh = [
        (example, small) for example, (digest, small) in zip(examples, looks, strict=True) if digest not in by_digest
    ]
    at_hand = {digest: small for digest, small in looks if digest in by_digest}
    missing = [image for image in learnt if image.digest not in at_hand] if fresh else []
    found = in_parallel(lambda image: _original(image, frame), missing, progress, "Reading training photos")
    at_hand |= {image.digest: small for image, small in zip(missing, found, strict=True) if small is not None}
    originals = [by_digest[digest] for digest in at_hand]
    alike = {
        fresh[new][0]
        for new, old in (twins([small for _, small in fresh] + list(at_hand.values())) if fresh and at_hand else ())
        # The same piece with a defect that it did not have is a new photo.
        if new < len(fresh) <= old
        and label_keys(fresh[new][0].labels) == label_keys(originals[old - len(fresh)].labels)
    }
    kept = [example for example, _ in fresh if example not in alike]
    groups = {image.group for image in learnt}
    kinds = {
        "Photos that the model was trained on were left out": same,
        "Photos that are near-identical to training photos were left out": [each for each, _ in fresh if each in alike],
        "Photos share a group with training photos, so the figures may be better than the line's": [
            example for example in kept if example.group in groups and example.group != own_group(example.path)
        ],
    }
    return kept, [f"{what}: {len(some)}, such as {some[0].path}." for what, some in kinds.items() if some]


def _original(image: Learnt, frame: FrameSpec) -> Thumbnail | None:
    """A training photo, if its file is still there and unchanged. Without a group, its group is its absolute path."""
    for path in map(Path, (image.name, image.group)):
        with suppress(FrameError, ValueError):
            if pixel_digest(pixels := read_pixels(path, frame)) == image.digest:
                return _thumbnail(pixels)
    return None


def _thumbnail(pixels: Pixels) -> Thumbnail:
    return thumbnail(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
