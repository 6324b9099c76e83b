"""The plain classifier, which has no good class and names every frame: its fit, NumPy form and ONNX form."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_runtime.errors import BeltsightError
from edge_runtime.model.metadata import ModelInfo
from trainer.features.describer import Described
from trainer.features.descriptor import Descriptor
from trainer.features.sources import POOLED
from trainer.features.table import Features, Mask, starts_of
from trainer.features.windows import Results, add_windows
from trainer.graph import Graph, Tensor
from trainer.methods.multilabel import decide_labels
from trainer.progress import ProgressBar, silent
from trainer.scorers.base import WindowGraph
from trainer.scorers.discriminant import ABSENT, Discriminant, fit_class_discriminants
from trainer.scorers.training_set import TrainingSet
from trainer.selection.choice import select_scorers
from trainer.selection.metrics import Outcome
from trainer.selection.model import Judgement, Model, Validated, add_best_label, add_projection_output


@dataclass(frozen=True)
class Classifier(Model):
    """Names a frame from the margins of its one discriminant, averaged over the windows."""

    scorers: Sequence[Discriminant]
    multi_label: bool

    def judge(self, frame: Described) -> Judgement:
        (discriminant,) = self.scorers
        rows = np.concatenate(frame.sources[discriminant.source], dtype=np.float64)
        margins = discriminant.margins(rows).mean(axis=0, keepdims=True)
        return Judgement(float(margins.max()), margins)

    def decide(self, class_scores: Features) -> Mask:
        """Each frame's labels, (frames, classes). With no positive margin, the greatest wins."""
        return decide_labels(class_scores).astype(bool) if self.multi_label else super().decide(class_scores)

    def add_outputs(self, graph: Graph, descriptor: Descriptor, info: ModelInfo) -> dict[str, Tensor]:
        (discriminant,) = self.scorers

        def per_window(body: Graph, pixels: str, _turn: str) -> Results:
            window = WindowGraph(body, descriptor.add(body, pixels))
            return [(discriminant.add_margins(window), "f"), (window.projected[discriminant.source], "f")]

        windows = add_windows(graph, info.frame, descriptor.cell)
        margins, projected = windows.add_loop(graph, windows.add_numbers(graph), per_window)
        graph.op("ReduceMean", margins, [0, 1], keepdims=0, name="class_scores")
        graph.op("ReduceMax", "class_scores", keepdims=0, name="score")
        graph.op("Identity", np.array(True), name="defect")
        best = add_best_label(graph, len(info.labels))
        if self.multi_label:
            graph.op("Or", best, graph.op("Greater", "class_scores", 0.0), name="labels")
        else:
            graph.op("Identity", best, name="labels")
        return add_projection_output(graph, projected)


def fit_classifier(training: TrainingSet, progress: ProgressBar = silent) -> Validated:
    """Fit the pooled discriminant with the method that cross-validates best. There is no threshold to set."""

    def fit(images: TrainingSet) -> list[Discriminant]:
        return list(fit_class_discriminants(images, POOLED))

    table, names = training.table, np.array(training.classes.taught)
    scorers, held = select_scorers(training, fit, Discriminant.margins, training.labels[:, 1:], progress)
    if not scorers:
        raise BeltsightError("The classes cannot be told apart. Give each class several photos that differ.")
    classifier = Classifier(scorers, table.multi_label)
    totals = np.add.reduceat(np.nan_to_num(held.evidence[scorers[0].key], nan=ABSENT), starts_of(table.cell_copy))
    margins = (totals / np.bincount(table.cell_copy)[:, None])[table.originals]
    outcomes = [
        Outcome(image=image.name, labels=image.labels, found=tuple(names[found].tolist()), score=score)
        for image, found, score in zip(table.images, classifier.decide(margins), margins.max(axis=1), strict=True)
    ]
    return Validated(classifier, outcomes, np.empty(0))
