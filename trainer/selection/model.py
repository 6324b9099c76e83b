"""What a detector and a plain classifier have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_runtime.model.metadata import ModelInfo
from trainer.features.describer import Described
from trainer.features.descriptor import Descriptor
from trainer.features.table import Features
from trainer.graph import Graph, Tensor
from trainer.scorers.base import Scorer
from trainer.selection.metrics import Outcome


@dataclass(frozen=True)
class Model(ABC):
    """A fitted model. Its NumPy form, in float64, is what its ONNX form must compute."""

    scorers: Sequence[Scorer]

    @abstractmethod
    def score(self, frame: Described) -> float:
        """The NumPy form: a frame's score."""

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


def add_projection_output(graph: Graph, projected: str) -> dict[str, Tensor]:
    """Name the windows' places in the pooled discriminant's space as an output."""
    return {graph.op("Identity", projected, name="projection"): ("f", ["windows", 1, "components"])}


def add_best_label(graph: Graph, labels: int) -> str:
    """Add nodes that are true for the one label with the greatest of the `class_scores`."""
    return graph.op("Equal", np.arange(labels), graph.op("ArgMax", "class_scores"))
