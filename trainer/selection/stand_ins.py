"""A threshold for good photos that are nearly alike, such as shots of one piece or frames of a belt that hardly moves.

Held-out scores then show only the camera's noise, and the next good piece would raise an alarm. So altered copies of
the photos stand in for other pieces.
"""

from collections.abc import Sequence

import numpy as np

from edge_runtime.frames.prepare import Pixels
from trainer.backbones.grid import CELL
from trainer.data.augmentation import another_piece, shifted
from trainer.features.describer import Describer
from trainer.selection.detector import Detector
from trainer.selection.good_sample import GoodSample
from trainer.selection.threshold import find_threshold

STAND_INS = 24
MEMORISED = 0.2
"""If more than this share of good windows raise an alarm once they are shifted, the model knows only those pixels."""
PART_TRIM = 2
"""A part is aligned anyway, and a larger shift could cut into it."""
SAFETY = 2
"""The factor on the stand-ins' threshold. Real pieces differ in ways that no copy shows."""


def sample_of_stand_ins(
    windows: Sequence[tuple[Pixels, int]],
    describer: Describer,
    detector: Detector,
    threshold: float,
    false_alarm_rate: float,
) -> GoodSample | None:
    """Stand-ins for good `windows`, each given with its frame's cells. None if `threshold` needs no such help."""
    rng, describe = np.random.default_rng(0), describer.of_windows
    turns = [windows[turn % len(windows)] for turn in range(STAND_INS)]
    step = PART_TRIM if describer.descriptor.alignment else describer.descriptor.cell or CELL
    trim = min(step, *(min(w.shape[:2]) - describer.frame.min_side for w, _ in windows))
    alarms = [detector.score(describe(shifted(window, trim, rng)), cells) > threshold for window, cells in turns]
    if np.mean(alarms) <= MEMORISED:
        return None
    described = [describe(another_piece(window, trim, rng)) for window, _ in turns]
    cells = np.array([window.cells for window in described])
    scores = np.array([detector.score(window) for window in described])
    wider = max(threshold, SAFETY * find_threshold(scores, false_alarm_rate))
    return GoodSample(described, cells, scores, wider)
