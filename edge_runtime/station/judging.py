"""The model's verdict on a surface or a part, with what the line logic needs to know besides."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from edge_runtime.belt.edges import Edges, find_edges, joined_regions
from edge_runtime.config.camera import CameraConfig
from edge_runtime.errors import FrameError
from edge_runtime.frames.decode import Frame
from edge_runtime.frames.prepare import Box, Pixels
from edge_runtime.model.inspection import Inspection
from edge_runtime.model.inspector import Inspector
from edge_runtime.model.metadata import ModelInfo
from edge_runtime.model.regions import DefectMap

ALL_OVER = 0.2
"""A window is strange all over if three quarters of its cells rise by this share of the highest one's rise."""
ALL_OVER_IF_LIFTED = 0.97
"""The same where one defect can lift all cells: in a part, or where most cells have only their window's own score."""


class Judgement(NamedTuple):
    """`bounds` is the web, where its edges are followed, and `extents` says how far each region's defect reaches.

    The other fields are those of a `Verdict`.
    """

    inspection: Inspection
    is_foreign: bool = False
    edges: Edges | None = None
    bounds: Box | None = None
    extents: Mapping[Box, Box] = {}


def judge_frame(inspector: Inspector, frame: Frame, camera: CameraConfig) -> Judgement:
    """Inspect a frame or, where a web's edges are followed, what lies between them. Raises FrameError."""
    if camera.edge_margin_mm is None:
        return _judge(inspector, frame)
    pixels, axis = inspector.info.frame.prepare(frame), int(camera.direction in ("up", "down"))
    edges, found = find_edges(pixels, camera), []
    for offset, view in _views(inspector, pixels, edges, axis):
        found.append(_moved(_judge(inspector, view), *((offset, 0) if axis else (0, offset))))
    inspections = sorted((each.inspection for each in found), key=lambda each: -each.score)
    labels = list(dict.fromkeys(label for each in inspections for label in each.labels))
    regions = joined_regions(each.regions for each in inspections)
    whole = inspections[0].model_copy(update={"labels": labels, "regions": regions})
    (height, width), web = pixels.shape[:2], edges.end - edges.first
    bounds = (edges.first, 0, web, height) if axis else (0, edges.first, width, web)
    extents = {box: extent for each in found for box, extent in each.extents.items()}
    return Judgement(whole, all(each.is_foreign for each in found), edges, bounds, extents)


def _moved(judgement: Judgement, right: int, down: int) -> Judgement:
    def move(box: Box) -> Box:
        return box[0] + right, box[1] + down, box[2], box[3]

    regions = [region.model_copy(update={"box": move(region.box)}) for region in judgement.inspection.regions]
    extents = {move(box): move(extent) for box, extent in judgement.extents.items()}
    return judgement._replace(inspection=judgement.inspection.model_copy(update={"regions": regions}), extents=extents)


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
    inspection, defect_map = inspector.explain(frame)
    if inspection.verdict == "good" or defect_map is None or defect_map.scores[0].size == 1:
        return Judgement(inspection)
    if _is_foreign(defect_map, inspector.info):
        return Judgement(inspection, is_foreign=True)
    bounds = inspector.info.frame.roi or (0, 0, frame.shape[1], frame.shape[0])
    extents = {region.box: defect_map.extent(region.box, bounds) for region in inspection.regions}
    return Judgement(inspection, extents=extents)


def _is_foreign(defect_map: DefectMap, info: ModelInfo) -> bool:
    """A defect stands out from the rest of its window. In another product, most cells of most windows are strange."""
    assert info.good_scores
    cells = defect_map.scores.reshape(len(defect_map.scores), -1)
    least, low, median, peak = np.quantile(cells, [0, 0.25, 0.5, 1], axis=1)
    share = np.where((median - least < 1e-3) | (info.product == "part"), ALL_OVER_IF_LIFTED, ALL_OVER)
    is_even = low - info.background >= share * (peak - info.background)
    is_strange = low > info.good_scores.median + info.good_scores.spread
    return bool(np.mean((peak > info.threshold) & is_even & is_strange) > 0.5)
