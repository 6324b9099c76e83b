"""What a detector and a plain classifier have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from edge_runtime.model.metadata import ModelInfo
from trainer.features.describer import Described
from trainer.features.descriptor import Descriptor
from trainer.features.table import Features, Mask
from trainer.graph import Graph, Tensor
from trainer.scorers.base import Scorer
from trainer.selection.metrics import Outcome


@dataclass(frozen=True)
class Judgement:
    """What a model's NumPy form makes of a frame."""

    score: float
    class_scores: Features
    """(cells, labels). A plain classifier has one row, for the frame."""
    cell_scores: Features | None = None
    """(windows, rows, columns). A plain classifier has none."""


@dataclass(frozen=True)
class Model(ABC):
    """A fitted model. Its NumPy form, in float64, is what its ONNX form must compute."""

    scorers: Sequence[Scorer]

    @abstractmethod
    def judge(self, frame: Described) -> Judgement:
        """The NumPy form."""

    def decide(self, class_scores: Features) -> Mask:
        """The labels that each row of `class_scores` gives."""
        return np.asarray(np.arange(class_scores.shape[1]) == class_scores.argmax(axis=1, keepdims=True))

    @abstractmethod
    def add_outputs(self, graph: Graph, descriptor: Descriptor, info: ModelInfo) -> dict[str, Tensor]:
        """The ONNX form: add the nodes from the input `frame` to the outputs that every model has.

        Returns the further outputs that this model has.
        """


@dataclass(frozen=True)
class Validated:
    """A model, and how each image fared while cross-validation held it out."""

    model: Model
    outcomes: list[Outcome]
    good_scores: Features
    """The held-out scores that set the threshold. A plain classifier has none."""
    threshold: float = 0
    background: float = 0
    """The usual total of a good cell."""
    unseen_by: Mapping[str, Model] = field(default_factory=dict)
    """By an image's digest, a detector that was fitted without it."""
    strays: Mask = field(default_factory=lambda: np.zeros(0, bool))
    """Which of a detector's images are good by their label, and far from it by their held-out score."""


def add_projection_output(graph: Graph, projected: str) -> dict[str, Tensor]:
    """Name the windows' places in the pooled discriminant's space as an output."""
    return {graph.op("Identity", projected, name="projection"): ("f", ["windows", 1, "components"])}


def add_best_label(graph: Graph, labels: int) -> str:
    """Add nodes that are true for the one label with the greatest of the `class_scores`."""
    return graph.op("Equal", np.arange(labels), graph.op("ArgMax", "class_scores"))
