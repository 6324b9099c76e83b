"""The whole model as one graph. models/README.md describes its inputs and outputs."""

import numpy as np
from numpy.typing import DTypeLike

from edge_runtime.model.metadata import ModelInfo
from trainer.descriptors.descriptor import Descriptor
from trainer.descriptors.windows import add_windows
from trainer.export.views import add_discriminant, add_novelty
from trainer.graph import Graph, Tensor
from trainer.model import MIN_UNKNOWN, Classifier, Detector, Model
from trainer.views.discriminant import Discriminant

THRESHOLD = "threshold"


def export_model(model: Model, descriptor: Descriptor, info: ModelInfo) -> bytes:
    """The content of the ONNX file."""
    graph, labels = Graph(), len(info.labels)
    outputs: dict[str, Tensor] = {
        "score": ("f", []),
        "defect": (bool, []),
        "labels": (bool, [labels]),
        "class_scores": ("f", [labels]),
    }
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
        return [(name, "f") for name in _add_cell_scores(body, model, descriptor.add(body, window))]

    windows = add_windows(graph, "frame", info.frame.roi, descriptor.cell, judge)
    scores, class_scores = windows.results
    graph.op("Identity", windows.origins, name="window_origins")
    graph.op("Identity", [descriptor.cell] * 2 if descriptor.cell else windows.size, name="cell_size")
    shape = graph.op("Concat", [-1], graph.op("Div", windows.size, "cell_size"), axis=0)
    graph.op("Reshape", scores, shape, name="defect_map")
    graph.op("ReduceMax", scores, keepdims=0, name="score")
    graph.op("Greater", "score", graph.constant(model.threshold, THRESHOLD), name="defect")

    class_scores = graph.op("Reshape", class_scores, [-1, len(info.labels)])
    graph.op("Reshape", graph.op("ArgMax", class_scores, axis=1), shape, name="label_map")
    strongest = graph.op("ArgMax", graph.op("Reshape", scores, [-1]), keepdims=0)
    graph.op("Gather", class_scores, strongest, name="class_scores")
    graph.op("And", _add_best(graph, len(info.labels)), "defect", name="labels")


def _add_cell_scores(graph: Graph, model: Detector, sources: dict[str, str]) -> tuple[str, str]:
    """One window's scores (cells, 1) and class scores (cells, labels)."""
    terms, alarms, taught, novel = [graph.constant(model.fusion.offset)], [], [], []
    for view in model.views:
        voice = model.fusion.voices[view.key]
        if isinstance(view, Discriminant):
            margins = add_discriminant(
                graph, sources[view.source], view.rescaled(voice.centre, voice.spread / voice.alarm)
            )
            alarm = graph.op("ReduceMax", margins, [1]) if len(view.bias) > 1 else margins
            taught.append(margins)
        else:
            alarm = add_novelty(graph, sources[view.source], view, voice.centre, voice.spread / voice.alarm)
            novel.append(alarm)
        alarms.append(alarm)
        terms.append(graph.op("Mul", alarm, voice.weight / voice.alarm))
    scores = graph.op("Max", graph.op("Sum", *terms), *alarms)
    unknown = graph.op("Max", graph.op("Mul", graph.op("Max", *novel), model.unknown_share), MIN_UNKNOWN)
    if not taught:
        return scores, unknown
    cells = graph.op("Shape", scores)
    return scores, graph.op("Concat", graph.op("Expand", graph.op("Max", *taught), cells), unknown, axis=1)


def _add_classifier(graph: Graph, model: Classifier, descriptor: Descriptor, info: ModelInfo) -> None:
    def judge(body: Graph, window: str) -> list[tuple[str, DTypeLike]]:
        return [(add_discriminant(body, descriptor.add(body, window)[model.view.source], model.view), "f")]

    (margins,) = add_windows(graph, "frame", info.frame.roi, descriptor.cell, judge).results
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
