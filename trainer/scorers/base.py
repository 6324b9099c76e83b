"""What cross-validation, fusion and export need from a scorer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

from trainer.features.descriptor import SourceRows
from trainer.features.sources import FeatureSource
from trainer.features.table import Features
from trainer.graph import Graph

Key = tuple[FeatureSource, str]
"""A scorer's source and method, which tell it from a model's other scorers."""

MIN_SPREAD = 0.02


@dataclass(frozen=True)
class Whitened:
    """Names in a graph: a source's whitened rows divided by `unit`, and their squared lengths (rows, 1)."""

    rows: str
    squares: str
    unit: float


@dataclass(frozen=True)
class WindowGraph:
    """The graph of one window, with its sources and the by-products that scorers leave for later nodes."""

    graph: Graph
    sources: dict[FeatureSource, SourceRows]
    whitened: dict[FeatureSource, Whitened] = field(default_factory=dict)
    projected: dict[FeatureSource, str] = field(default_factory=dict)
    """The rows (rows, components) in each discriminant's space."""


@dataclass(frozen=True)
class Scorer(ABC):
    """A fitted function from each row of one source to the evidence that it shows a defect."""

    source: FeatureSource
    method: str
    learns_from_defects: ClassVar[bool] = False

    @property
    def key(self) -> Key:
        """The source and the method."""
        return self.source, self.method

    @property
    def weight(self) -> float:
        """Its fusion weight."""
        return self.source.weight

    def min_spread(self, usual_evidence: float) -> float:
        """The least spread that fusion assumes of its evidence on good frames, however alike they are."""
        return MIN_SPREAD

    @abstractmethod
    def evidence(self, rows: Features) -> Features:
        """The NumPy form: from (rows, features) to (rows,). Higher is more likely a defect."""

    @abstractmethod
    def add_evidence(self, window: WindowGraph, centre: float, spread: float) -> str:
        """The ONNX form: add nodes for `(evidence - centre) / spread`, as (rows, 1), and return its name."""
