"""The model's verdict on a surface or a part, with what the line logic needs to know besides."""

from typing import NamedTuple

import numpy as np

from edge_runtime.belt.edges import Edges, find_edges, joined_regions
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import FrameError
from edge_runtime.frames.decode import Frame
from edge_runtime.frames.prepare import Box, Pixels
from edge_runtime.model.inspection import Inspection
from edge_runtime.model.inspector import Inspector

ALL_OVER = 0.9
"""A window is strange all over if three quarters of its cells rise by this share of the highest one's rise."""


class Judgement(NamedTuple):
    """`bounds` is the web, where its edges are followed. The other fields are those of a `Verdict`."""

    inspection: Inspection
    is_foreign: bool = False
    edges: Edges | None = None
    bounds: Box | None = None


def judge_frame(inspector: Inspector, frame: Frame, camera: CameraConfig) -> Judgement:
    """Inspect a frame or, where a web's edges are followed, what lies between them. Raises FrameError."""
    if camera.edge_margin_mm is None:
        return _judge(inspector, frame)
    pixels, axis = inspector.info.frame.prepare(frame), int(camera.direction in ("up", "down"))
    edges, found = find_edges(pixels, camera), []
    for offset, view in _views(inspector, pixels, edges, axis):
        judgement, shift = _judge(inspector, view), (offset, 0, 0, 0) if axis else (0, offset, 0, 0)
        regions = [
            each.model_copy(update={"box": tuple(np.add(each.box, shift).tolist())})
            for each in judgement.inspection.regions
        ]
        found.append(judgement._replace(inspection=judgement.inspection.model_copy(update={"regions": regions})))
    inspections = sorted((each.inspection for each in found), key=lambda each: -each.score)
    labels = list(dict.fromkeys(label for each in inspections for label in each.labels))
    regions = joined_regions(each.regions for each in inspections)
    whole = inspections[0].model_copy(update={"labels": labels, "regions": regions})
    (height, width), web = pixels.shape[:2], edges.end - edges.first
    bounds = (edges.first, 0, web, height) if axis else (0, edges.first, width, web)
    return Judgement(whole, all(each.is_foreign for each in found), edges, bounds)


def _views(inspector: Inspector, pixels: Pixels, edges: Edges, axis: int) -> list[tuple[int, Pixels]]:
    """Pictures in which the model sees the whole web and nothing else, each with where it begins in the frame."""
    if not (roi := inspector.info.frame.roi):
        return [(edges.first, pixels.take(range(edges.first, edges.end), axis))]
    start, width = roi[1 - axis], roi[3 - axis]
    if width > (web := edges.end - edges.first):
        raise FrameError(f"The model's region is {width} pixels across, and the web only {web}. Train with no region.")
    firsts = np.linspace(edges.first, edges.end - width, -(-web // width)).round().astype(int).tolist()
    return [(first - start, np.roll(pixels, start - first, axis)) for first in firsts]


def _judge(inspector: Inspector, frame: Frame) -> Judgement:
    """A defect stands out from the rest of its window. Another product is as strange in one place as in the next."""
    inspection, defect_map = inspector.explain(frame)
    if inspection.verdict == "good" or defect_map is None or defect_map.scores[0].size == 1:
        return Judgement(inspection)
    cells, background = defect_map.scores.reshape(len(defect_map.scores), -1), inspector.info.background
    low, peak = np.quantile(cells, 0.25, axis=1), cells.max(axis=1)
    is_strange = (peak > inspector.info.threshold) & (low - background >= ALL_OVER * (peak - background))
    return Judgement(inspection, bool(is_strange.mean() > 0.5))
