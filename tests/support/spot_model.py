"""A tiny model in the real file format, for tests of what happens around a verdict."""

import numpy as np

from edge_runtime.frames.prepare import FrameSpec
from edge_runtime.model.metadata import GoodScores, ModelInfo
from trainer.graph import Graph


def spot_model(threshold=200.0, label="spot"):
    """The file's bytes. A frame's score is its brightest grey level, and its regions are the bright 16-pixel cells."""
    info = ModelInfo(
        labels=[label],
        good_class="good",
        frame=FrameSpec(channels=1),
        frame_size=(64, 64),
        threshold=threshold,
        background=110,
        good_scores=GoodScores(median=110, spread=5),
        descriptor="pixels",
        method="none",
    )
    graph = Graph()
    image = graph.op("Transpose", graph.op("Unsqueeze", graph.cast("frame", "f"), [0]), perm=[0, 3, 1, 2])
    cells = graph.op("MaxPool", image, kernel_shape=[16, 16], strides=[16, 16])
    graph.op("Squeeze", cells, [0], name="defect_map")
    graph.op("ReduceMax", cells, keepdims=0, name="score")
    graph.op("Greater", "score", graph.constant(float(threshold), "threshold"), name="defect")
    graph.op("Unsqueeze", "defect", [0], name="labels")
    graph.op("Identity", [[0, 0]], name="window_origins")
    graph.op("Identity", [16, 16], name="cell_size")
    graph.op("Mul", graph.cast("defect_map", np.int64), 0, name="label_map")
    outputs = {
        "score": ("f", []),
        "defect": (bool, []),
        "labels": (bool, [1]),
        "defect_map": ("f", [1, None, None]),
        "label_map": (np.int64, [1, None, None]),
        "window_origins": (np.int64, [1, 2]),
        "cell_size": (np.int64, [2]),
    }
    return graph.to_model({"frame": (np.uint8, ["height", "width", 1])}, outputs, info.to_metadata())


def spot_frame(spot=None, size=(64, 64), seed=0):
    """A noisy grey frame of `size` (width, height), with a white 8-pixel square at `spot` (x, y) if given."""
    frame = np.random.default_rng(seed).integers(90, 111, size[::-1], dtype=np.uint8)
    if spot:
        frame[spot[1] : spot[1] + 8, spot[0] : spot[0] + 8] = 255
    return frame
