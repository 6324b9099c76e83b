"""Which images show the same piece: saved again, resized, turned, or shot twice.

Pieces of one cloth share its weave, and parts in one pose share their outline, so being alike proves nothing. A pair
must be far more alike than either is to the rest of the set. It must also share its accidents: with the weave and
the lighting flattened out of the spectrum, what is left has to match over most of the picture.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from edge_runtime.frames.decode import Frame

SIDE = 96
MAX_SHOTS = 12
"""More images of one look than this, or than a third of the set, are taken for a product in a fixed pose."""
NEARER = 0.75
"""How far a pair's spectra may be apart, as a share of the distance to the first image that is surely another."""
MIN_MATCH, MIN_LEAD = 0.45, 0.3
"""The least correlation of a pair, and by how much it must exceed that with the images that are surely others."""
_LONE_MATCH = 0.8
ALIKE_MATCH, ALIKE_DETAIL = 0.35, 0.8
"""Images are nearly alike if their accidents, or their unshifted fine detail, correlate this well."""
_ALIKE_SAMPLE = 12
MAX_SHIFT = SIDE // 8
_BAND = SIDE // 4
"""Finer detail is mostly noise, and does not survive a shift by part of a pixel."""
_PATCH, _BLOCK_ROWS = 6, 256

Thumbnail = NDArray[np.float16]
Floats = NDArray[np.float32]

_TAPER = np.outer(*[np.minimum(1, 2 * np.hanning(SIDE + 2)[1:-1])] * 2).astype(np.float32)
_RADIUS = np.hypot(fft.fftfreq(SIDE, 1 / SIDE)[:, None], fft.rfftfreq(SIDE, 1 / SIDE))
_PASSED = ((_RADIUS > 2) & (_RADIUS <= _BAND)).astype(np.float32)
_FLOOR = 1e-3


def thumbnail(image: Frame) -> Thumbnail:
    """(SIDE, SIDE) grey, with mean 0 and deviation 1, whatever the image's shape, depth and exposure."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image
    small = cv2.resize(grey.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return np.asarray((small - small.mean()) / max(float(small.std()), _FLOOR), np.float16)


def twins(thumbnails: Sequence[Thumbnail]) -> Iterator[tuple[int, int]]:
    """The pairs of indices that show one piece, each pair once and in order."""
    if len(thumbnails) < 3:  # there is no stranger to compare with
        if len(thumbnails) == 2 and _match(*thumbnails) >= _LONE_MATCH:
            yield 0, 1
        return
    strangers, pairs = _candidates(thumbnails)

    @cache
    def usual(index: int) -> float:
        return _match(thumbnails[index], thumbnails[strangers[index]])

    for one, two in pairs:
        match = _match(thumbnails[one], thumbnails[two])
        if match >= MIN_MATCH and match >= max(usual(one), usual(two)) + MIN_LEAD:
            yield one, two


def nearly_alike(thumbnails: Sequence[Thumbnail], groups: Sequence[str]) -> bool:
    """Whether most images have a near copy in another group, so that holding out a group hides nothing.

    `twins` cannot see this, since it looks for pairs that are more alike than the rest.
    """
    signatures, group, alike = np.array([_signature(small) for small in thumbnails]), np.array(groups), []
    for one in range(0, len(thumbnails), max(1, len(thumbnails) // _ALIKE_SAMPLE)):
        distances = np.where(group == group[one], np.inf, ((signatures - signatures[one]) ** 2).sum(axis=1))
        pair = thumbnails[one], thumbnails[int(distances.argmin())]
        alike.append(_match(*pair) >= ALIKE_MATCH or _typical_correlation(*map(_detail, pair)) >= ALIKE_DETAIL)
    return bool(np.mean(alike) > 0.5)


def _candidates(thumbnails: Sequence[Thumbnail]) -> tuple[list[int], list[tuple[int, int]]]:
    """Each image's nearest that is surely of another piece; and the few pairs that are clearly nearer than that."""
    rank = min(MAX_SHOTS, max(2, len(thumbnails) // 3))
    signatures = np.array([_signature(small) for small in thumbnails])
    signatures -= signatures.mean(axis=0)
    norms = (signatures**2).sum(axis=1)
    strangers, pairs = [], set()
    for start in range(0, len(thumbnails), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        squared = np.maximum(norms[block, None] + norms - 2 * signatures[block] @ signatures.T, 0)
        stranger = np.argpartition(squared, rank, axis=1)[:, rank, None]
        near = np.argwhere(squared < NEARER**2 * np.take_along_axis(squared, stranger, axis=1)) + np.array([start, 0])
        strangers += stranger.ravel().tolist()
        pairs |= {(min(pair), max(pair)) for pair in near.tolist() if pair[0] != pair[1]}
    return strangers, sorted(pairs)


def _match(first: Thumbnail, second: Thumbnail) -> float:
    """The correlation of their accidents in a typical patch, once the second is turned and shifted onto the first.

    Flattening the spectrum discounts a weave, but smears an outline over the plain areas. So the local detail must
    match too.
    """
    one, two = (fft.irfft2(_flattened(small)) for small in (first, second))
    fits = fft.irfft2(fft.rfft2(one) * fft.rfft2(np.array(_turns(two))).conj())
    shifts = np.arange(-MAX_SHIFT, MAX_SHIFT + 1)
    fits = fits[:, shifts[:, None], shifts]
    turn, down, across = np.unravel_index(fits.argmax(), fits.shape)
    return min(
        _typical_correlation(fixed, np.roll(_turns(moved)[turn], (shifts[down], shifts[across]), axis=(0, 1)))
        for fixed, moved in ((one, two), (_detail(first), _detail(second)))
    )


def _turns(picture: Floats) -> list[Floats]:
    return [np.rot90(side, turn) for side in (picture, picture.T) for turn in range(4)]


def _typical_correlation(one: Floats, two: Floats) -> float:
    """What two thirds of the patches reach. Blank ones, such as a masked background, are left out."""
    both, first, second = (
        product.reshape(SIDE // _PATCH, _PATCH, -1, _PATCH).sum(axis=(1, 3))
        for product in (one * two, one * one, two * two)
    )
    shown = np.minimum(first, second) > _FLOOR**3
    return float(np.quantile(both[shown] / np.sqrt(first * second)[shown], 1 / 3)) if shown.any() else 0


def _detail(small: Thumbnail) -> Floats:
    smooth = cv2.GaussianBlur(small.astype(np.float32), (3, 3), 0)
    return np.asarray(smooth - cv2.blur(smooth, (5, 5)), np.float32)


def _flattened(small: Thumbnail) -> NDArray[np.complex64]:
    """The spectrum with every frequency equally strong, so that a weave's few peaks count for little."""
    spectrum = fft.rfft2(small * _TAPER)
    return np.asarray(_PASSED * spectrum / (np.abs(spectrum) + _FLOOR), np.complex64)


def _signature(small: Thumbnail) -> Floats:
    """The fine structure of the spectrum's strength, which a shift, a flip or a quarter turn leaves as it is."""
    power = np.abs(fft.fft2(small * _TAPER)) ** 2
    power = power[:_BAND, :_BAND] + power[-np.arange(_BAND), :_BAND]
    level = np.log(power + power.T + _FLOOR)
    return np.asarray((level - cv2.blur(level, (5, 5)))[np.triu_indices(_BAND)], np.float32)
