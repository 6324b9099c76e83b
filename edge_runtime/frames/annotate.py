"""Drawing a verdict on its frame."""

from pathlib import Path

import cv2
import numpy as np

from edge_runtime.atomic import write_atomically
from edge_runtime.frames.decode import Frame
from edge_runtime.frames.prepare import Pixels
from edge_runtime.model.inspection import Inspection, ObjectsInspection

_COLOURS = {"defect": (40, 40, 230), "good": (60, 150, 40), "not_inspected": (0, 140, 210)}
_WHITE = (255, 255, 255)
_MARGIN = 3


def annotate(pixels: Pixels, inspection: Inspection) -> Pixels:
    """A BGR copy with a box around each region and each loose object, under a strip that gives the verdict."""
    picture = np.array(np.broadcast_to(pixels, (*pixels.shape[:2], 3)), order="C")
    size = max(0.4, min(picture.shape[:2]) / 900)
    objects = inspection.objects if isinstance(inspection, ObjectsInspection) else []
    boxes = [(each.box, _COLOURS[each.verdict], 4) for each in objects]
    boxes += [(region.box, _COLOURS["defect"], 2 if objects else 4) for region in inspection.regions]
    for (x, y, width, height), colour, thickness in boxes:
        corners = (x - _MARGIN, y - _MARGIN), (x + width + _MARGIN, y + height + _MARGIN)
        cv2.rectangle(picture, *corners, colour, round(thickness * size))
    strip = np.full((round(45 * size), picture.shape[1], 3), _COLOURS[inspection.verdict], np.uint8)
    text = f"{', '.join(inspection.labels) or inspection.verdict.replace('_', ' ')}  {inspection.score:.1f}"
    cv2.putText(strip, text, (4, round(32 * size)), cv2.FONT_HERSHEY_SIMPLEX, size, _WHITE, 1, cv2.LINE_AA)
    return np.vstack([strip, picture])


def save_png(pixels: Frame, path: Path) -> None:
    """Write a picture, whatever script its name is in."""
    write_atomically(path, cv2.imencode(".png", pixels)[1].tobytes())
