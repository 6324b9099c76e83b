"""The type classifier, which names what raised an alarm: a taught type of defect, or `unknown`.

A faint hole and a gross one depart from good product in the same direction, and differ only in how far. So types are
told apart by direction, which a discriminant's margins, made for telling good from bad, do not keep.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from trainer.features.table import Features, Mask, Table, strongest
from trainer.scorers.base import WindowGraph
from trainer.scorers.deviation import Deviation
from trainer.scorers.exemplars import find_exemplars, unit
from trainer.scorers.references import condense

TYPE_REFERENCES = 12
LEAST_LIKENESS, MOST_LIKENESS = (0.3, 0.56), 0.8
"""The least is for each stage. The second stage's features are not whitened, so any two defects look more alike."""
LIKENESS_SHARE = 0.8
"""Of the cosine that nine in ten defects reach with those of their type in other groups."""
UNCALIBRATED_LIKENESS = 0.4


@dataclass(frozen=True)
class TypeClassifier:
    """A cell has the type of the nearest of `references` (types, n, width) by cosine, if that reaches `likeness`."""

    deviation: Deviation
    references: Features
    likeness: float

    def class_scores(self, deviations: Features) -> Features:
        """(cells, types + 1): the best cosine with each type's references, and then `likeness`."""
        cosines = (self.references @ unit(deviations).T).max(axis=1).T
        return np.column_stack([cosines, np.full(len(deviations), self.likeness)])

    def add_class_scores(self, window: WindowGraph) -> str:
        """The ONNX form of `class_scores`."""
        graph = window.graph
        length = graph.op("Sqrt", graph.op("Add", self.deviation.add_squares(window), 1e-12))
        unknown = graph.op("Expand", self.likeness, graph.op("Shape", length))
        if not len(self.references):
            return unknown
        products = self.deviation.add_products(window, np.concatenate(self.references), "types")
        best = graph.op("ReduceMax", graph.op("Reshape", products, [0, -1, TYPE_REFERENCES]), [2], keepdims=0)
        return graph.op("Concat", graph.op("Div", best, length), unknown, axis=1)


def fit_type_classifiers(
    table: Table, labels: Mask, scores: Features, deviations: Sequence[Deviation]
) -> list[TypeClassifier]:
    """One for each stage's deviation, from the best-scoring cells of each type. `labels` is (cells, types).

    A window's class scores are the mean of the stages', so they share one likeness.
    """
    references = [np.zeros((labels.shape[1], TYPE_REFERENCES, sum(each.widths))) for each in deviations]
    groups, reached = np.unique([image.group for image in table.images], return_inverse=True)[1][table.copy_image], []
    for kind, cells in enumerate(find_exemplars(table, labels, scores, partial(deviations[0].of_cells, table))):
        if len(cells):
            copies, cosines = table.cell_copy[cells], []
            peaks = strongest(np.arange(len(cells)), copies, scores[cells], 1)
            apart = groups[copies[peaks], None] != groups[copies]
            for deviation, own in zip(deviations, references, strict=True):
                directions = unit(deviation.of_cells(table, cells))
                own[kind] = unit(condense(directions, TYPE_REFERENCES))
                cosines.append((directions[peaks] @ directions.T * apart).max(axis=1))
            reached += np.mean(cosines, axis=0)[apart.any(axis=1)].tolist()
    likeness = LIKENESS_SHARE * np.quantile(reached, 0.1) if reached else UNCALIBRATED_LIKENESS
    likeness = float(np.clip(likeness, np.mean(LEAST_LIKENESS[: len(deviations)]), MOST_LIKENESS))
    return [TypeClassifier(*each, likeness) for each in zip(deviations, references, strict=True)]
