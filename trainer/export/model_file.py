"""The whole model as one graph. models/README.md describes its inputs and outputs."""

import numpy as np
from numpy.typing import DTypeLike

from edge_runtime.model.metadata import SHARE, THRESHOLD, ModelInfo
from trainer.calibration.fusion import ALARM, ALARM_OFFSET
from trainer.descriptors.descriptor import POOLED, Descriptor
from trainer.descriptors.windows import add_windows
from trainer.export.recognition import add_class_scores, add_lowered, add_relief, add_share_left
from trainer.export.views import add_discriminant, add_novelty
from trainer.features.table import WINDOW_SOURCES
from trainer.graph import Graph, Tensor
from trainer.model import Classifier, Detector, Model
from trainer.views.discriminant import Discriminant


def export_model(model: Model, descriptor: Descriptor, info: ModelInfo) -> bytes:
    """The content of the ONNX file."""
    graph, labels = Graph(), len(info.labels)
    outputs: dict[str, Tensor] = {
        "score": ("f", []),
        "defect": (bool, []),
        "labels": (bool, [labels]),
        "class_scores": ("f", [labels]),
    }
    if any(view.source == POOLED for view in model.views):
        outputs["projection"] = "f", ["windows", 1, "components"]
    if isinstance(model, Detector):
        _add_detector(graph, model, descriptor, info)
        outputs |= {
            "defect_map": ("f", ["windows", "rows", "columns"]),
            "label_map": (np.int64, ["windows", "rows", "columns"]),
            "window_origins": (np.int64, ["windows", 2]),
            "cell_size": (np.int64, [2]),
        }
    else:
        _add_classifier(graph, model, descriptor, info)
    return graph.to_model({"frame": (np.uint8, ["height", "width", info.frame.channels])}, outputs, info.to_metadata())


def _add_detector(graph: Graph, model: Detector, descriptor: Descriptor, info: ModelInfo) -> None:
    def judge(body: Graph, window: str) -> list[tuple[str, DTypeLike]]:
        return [(name, "f") for name in _add_cell_scores(body, model, descriptor, window)]

    windows = add_windows(graph, "frame", info.frame.roi, descriptor.cell, judge, graph.constant([0, 1], SHARE))
    scores, class_scores, *projections = windows.results
    for projection in projections:
        graph.op("Identity", projection, name="projection")
    graph.op("Identity", windows.origins, name="window_origins")
    graph.op("Identity", [descriptor.cell] * 2 if descriptor.cell else windows.size, name="cell_size")
    shape = graph.op("Concat", [-1], graph.op("Div", windows.size, "cell_size"), axis=0)
    cells = graph.op("Mul", windows.count, graph.op("Gather", graph.op("Shape", scores), 1))
    area = graph.op("Max", graph.op("Div", graph.cast(cells, "f"), float(model.area.cells)), 1.0)
    scores = graph.op("Sub", scores, graph.op("Mul", graph.op("Log", area), model.area.slope))
    graph.op("Reshape", scores, shape, name="defect_map")
    graph.op("ReduceMax", scores, keepdims=0, name="score")
    graph.op("Greater", "score", graph.constant(model.threshold, THRESHOLD), name="defect")

    class_scores = graph.op("Reshape", class_scores, [-1, len(info.labels)])
    graph.op("Reshape", graph.op("ArgMax", class_scores, axis=1), shape, name="label_map")
    strongest = graph.op("ArgMax", graph.op("Reshape", scores, [-1]), keepdims=0)
    graph.op("Gather", class_scores, strongest, name="class_scores")
    graph.op("And", _add_best(graph, len(info.labels)), "defect", name="labels")


def _add_cell_scores(graph: Graph, model: Detector, descriptor: Descriptor, window: str) -> list[str]:
    """One window's scores (cells, 1), its class scores (cells, labels) and, if there is one, its pooled projection."""
    sources, alarms, whitened, projections = descriptor.add(graph, window), {}, {}, []
    for view in model.views:
        voice, source = model.fusion.voices[view.key], sources[view.source]
        if isinstance(view, Discriminant):
            margins, projected = add_discriminant(graph, source.rows, view.rescaled(voice.centre, voice.spread / ALARM))
            alarm = graph.op("ReduceMax", margins, [1]) if len(view.bias) > 1 else margins
            projections += [projected] if view.source == POOLED else []
        else:
            alarm, whitened[view.source] = add_novelty(graph, source, view, voice.centre, voice.spread / ALARM)
        alarms[view.key] = source.spread(graph, alarm)
    if model.excuse:
        left, of_window = add_share_left(graph, model.excuse, model.deviation, whitened)
        alarms |= {key: add_lowered(graph, alarms[key], of_window) for key in alarms if key[0] in WINDOW_SOURCES}
    terms = [graph.op("Mul", alarm, model.fusion.voices[key].weight / ALARM) for key, alarm in alarms.items()]
    highest = graph.op("Sub", graph.op("Max", *alarms.values()), ALARM_OFFSET)
    scores = graph.op("Max", graph.op("Sum", model.fusion.offset, *terms), highest)
    if model.excuse:
        grid = (
            graph.op("Div", graph.op("Shape", window, end=2), descriptor.cell)
            if descriptor.cell
            else graph.constant([1, 1])
        )
        scores = add_relief(graph, scores, left, grid)
    return [scores, add_class_scores(graph, model.naming, model.deviation, whitened), *projections]


def _add_classifier(graph: Graph, model: Classifier, descriptor: Descriptor, info: ModelInfo) -> None:
    def judge(body: Graph, window: str) -> list[tuple[str, DTypeLike]]:
        pooled = descriptor.add(body, window)[POOLED]
        return [(name, "f") for name in add_discriminant(body, pooled.rows, model.view)]

    margins, projection = add_windows(graph, "frame", info.frame.roi, descriptor.cell, judge).results
    graph.op("Identity", projection, name="projection")
    graph.op("ReduceMean", margins, [0, 1], keepdims=0, name="class_scores")
    graph.op("ReduceMax", "class_scores", keepdims=0, name="score")
    graph.op("Identity", np.array(True), name="defect")
    best = _add_best(graph, len(info.labels))
    if model.multi_label:
        graph.op("Or", best, graph.op("Greater", "class_scores", 0.0), name="labels")
    else:
        graph.op("Identity", best, name="labels")


def _add_best(graph: Graph, labels: int) -> str:
    """True for the one label with the greatest class score."""
    return graph.op("Equal", np.arange(labels), graph.op("ArgMax", "class_scores"))
