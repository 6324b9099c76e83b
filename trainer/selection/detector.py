"""The detector, which tells good from defective and says where and of which type: its fit, NumPy and ONNX forms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from edge_runtime.model.metadata import DEFAULT_SHARD, SHARD, THRESHOLD, ModelInfo
from trainer.features.alignment import ALIGNED_CELL
from trainer.features.describer import Described
from trainer.features.descriptor import Descriptor
from trainer.features.sources import PART, POOLED, FeatureSource
from trainer.features.table import Features, Indices, Mask, Table, strongest
from trainer.features.windows import add_windows
from trainer.graph import Graph, Tensor
from trainer.progress import ProgressBar, in_parallel, silent
from trainer.scorers import fit_scorers
from trainer.scorers.base import Scorer, WindowGraph
from trainer.scorers.deviation import Deviation
from trainer.scorers.novelty import Distance
from trainer.scorers.suppression import Suppression, add_suppress, fit_suppression, suppress
from trainer.scorers.training_set import TrainingSet
from trainer.scorers.type_classifier import TypeClassifier, fit_type_classifier
from trainer.selection.choice import select_scorers
from trainer.selection.folds import NEVER_HELD_OUT, HeldOut
from trainer.selection.fusion import Fusion, fit_fusion
from trainer.selection.metrics import Outcome
from trainer.selection.model import Judgement, Model, Validated, add_best_label, add_projection_output
from trainer.selection.threshold import BULK_TAIL, PART_TAIL, AreaRule, fit_area_rule, outliers, robust_threshold
from trainer.selection.unusual import clearly_unusual, scores_against_usual

ODD = 8
"""A good image whose held-out score lies so many robust deviations out is a stray. Nearer, it may be of a rare kind."""
LOST = 1000.0
"""What is added to every cell's score in a frame where no part is found, so that no threshold passes it."""


@dataclass(frozen=True)
class Detector(Model):
    """Fuses its scorers for each cell. A frame's score is that of its highest cell."""

    fusion: Fusion
    area: AreaRule
    types: TypeClassifier
    suppression: Suppression | None

    def score(self, frame: Described, frame_cells: int | None = None) -> float:
        """A frame's score. If `frame` is only a part, `frame_cells` says how many cells the whole has."""
        peak = max(self._cell_scores(rows, frame.grid).max() for rows in frame.windows())
        return float(peak) + LOST * frame.lost - self.area.deduction(frame_cells or frame.cells)

    def judge(self, frame: Described) -> Judgement:
        windows = [{source: x.astype(np.float64) for source, x in rows.items()} for rows in frame.windows()]
        scores = np.array([self._cell_scores(rows, frame.grid) for rows in windows]) - self.area.deduction(frame.cells)
        scores += LOST * frame.lost
        class_scores = [self.types.class_scores(self.types.deviation.of(rows)) for rows in windows]
        return Judgement(float(scores.max()), np.concatenate(class_scores), scores)

    def add_outputs(self, graph: Graph, descriptor: Descriptor, info: ModelInfo) -> dict[str, Tensor]:
        def per_window(body: Graph, pixels: str) -> list[tuple[str, DTypeLike]]:
            sources, placed = descriptor.add_with_pose(body, pixels)
            window = WindowGraph(body, sources)
            results = [self._add_cell_scores(window, pixels, descriptor), self.types.add_class_scores(window), *placed]
            if POOLED in window.projected:
                results.append(window.projected[POOLED])
            return [(name, "f") for name in results]

        shard = graph.optional_input(SHARD, (np.int64, [2]), default=graph.constant([0, 1], DEFAULT_SHARD))
        windows = add_windows(graph, info.frame, descriptor.cell, per_window, info.frame_size, shard)
        scores, class_scores, *projected = windows.results
        of_part: dict[str, Tensor] = {}
        if alignment := descriptor.alignment:
            pose, match, *projected = projected
            of_part, shape = _add_part_outputs(graph, pose, match, info), graph.constant([-1, *alignment.grid])
            lost = graph.cast(graph.op("Less", "match", alignment.least_match), "f")
            scores = graph.op("Add", scores, graph.op("Mul", lost, LOST))
        else:
            graph.op("Identity", windows.origins, name="window_origins")
            graph.op("Identity", [descriptor.cell] * 2 if descriptor.cell else windows.size, name="cell_size")
            shape = graph.op("Concat", [-1], graph.op("Div", windows.size, "cell_size"), axis=0)
        cells = graph.op("Mul", windows.count, graph.op("Gather", graph.op("Shape", scores), 1))
        scores = graph.op("Sub", scores, self.area.add_deduction(graph, cells))
        graph.op("Reshape", scores, shape, name="defect_map")
        graph.op("ReduceMax", scores, keepdims=0, name="score")
        graph.op("Greater", "score", graph.constant(info.threshold, THRESHOLD), name="defect")

        class_scores = graph.op("Reshape", class_scores, [-1, len(info.labels)])
        graph.op("Reshape", graph.op("ArgMax", class_scores, axis=1), shape, name="label_map")
        strongest = graph.op("ArgMax", graph.op("Reshape", scores, [-1]), keepdims=0)
        graph.op("Gather", class_scores, strongest, name="class_scores")
        graph.op("And", add_best_label(graph, len(info.labels)), "defect", name="labels")
        return {
            **(add_projection_output(graph, *projected) if projected else {}),
            "defect_map": ("f", ["windows", "rows", "columns"]),
            "label_map": (np.int64, ["windows", "rows", "columns"]),
            "window_origins": (np.int64, ["windows", 2]),
            "cell_size": (np.int64, [2]),
            **of_part,
        }

    def _cell_scores(self, rows: Mapping[FeatureSource, Features], grid: tuple[int, int]) -> Features:
        """One window's scores, (rows, columns)."""
        z = self.fusion.standardised({scorer.key: scorer.evidence(rows[scorer.source]) for scorer in self.scorers})
        share = self.area.window_share(grid[0] * grid[1])
        z |= {key: x * share for key, x in z.items() if key[0].per_window}
        if not self.suppression:
            return self.fusion.combine(z).reshape(grid)
        kept, of_window = self.suppression.kept_shares(rows)
        z |= {key: np.minimum(x, x * of_window) for key, x in z.items() if key[0].per_window}
        return suppress(self.fusion.combine(z).reshape(grid), kept.reshape(grid))

    def _add_cell_scores(self, window: WindowGraph, pixels: str, descriptor: Descriptor) -> str:
        """The ONNX form of `_cell_scores`, as (cells, 1)."""
        graph, z = window.graph, self.fusion.add_standardised(window, self.scorers)
        if descriptor.cell:
            grid = graph.op("Div", graph.op("Shape", pixels, end=2), descriptor.cell)
        else:
            grid = graph.constant(descriptor.alignment.grid if descriptor.alignment else (1, 1))
        share = self.area.add_window_share(graph, grid)
        z |= {key: graph.op("Mul", x, share) for key, x in z.items() if key[0].per_window}
        if not self.suppression:
            return self.fusion.add_combine(graph, z)
        kept, of_window = self.suppression.add_kept_shares(window)
        z |= {key: graph.op("Min", x, graph.op("Mul", x, of_window)) for key, x in z.items() if key[0].per_window}
        return add_suppress(graph, self.fusion.add_combine(graph, z), kept, grid)


def _add_part_outputs(graph: Graph, pose: str, match: str, info: ModelInfo) -> dict[str, Tensor]:
    """A part's one window is the aligned picture, and `pose` leads from there to the frame."""
    x, y, *_ = info.frame.roi or (0, 0)
    graph.op("Identity", [[0, 0]], name="window_origins")
    graph.op("Identity", [ALIGNED_CELL] * 2, name="cell_size")
    graph.op("Add", graph.op("Squeeze", pose, [0]), np.array([[0, 0, x], [0, 0, y]], float), name="pose")
    graph.op("Squeeze", match, name="match")
    return {"pose": ("f", [2, 3]), "match": ("f", [])}


ThresholdRule = Callable[[Detector, float], float]
"""Gives the threshold to use, from a detector and the threshold that its held-out good images suggest."""


def fit_detector(
    training: TrainingSet, false_alarm_rate: float, progress: ProgressBar = silent, rule: ThresholdRule | None = None
) -> Validated:
    """Fit the scorers, set their fusion weights and the threshold from held-out evidence, and learn the types."""
    table, labels = training.table, training.labels
    scorers, held = select_scorers(
        training, fit_scorers, lambda scorer, rows: scorer.evidence(rows), ~labels[:, :1], progress
    )
    scorers = [scorer for scorer in scorers if scorer.key in held.evidence]
    sample, doubtful = labels[:, 0] & ~table.taught, np.zeros(len(labels), bool)
    types = labels[table.copy_image, 1:] & ~table.mirrored[:, None]
    robust = scores_against_usual(table, held.evidence, scorers, sample, types)
    doubtful[sample] = outliers(robust) & clearly_unusual(table, held.evidence, scorers, sample, types)
    odd = np.zeros_like(doubtful)
    odd[sample] = doubtful[sample] & outliers(robust, ODD)
    calibration = _Calibration(
        table, labels[table.copy_image], doubtful[table.copy_image], scorers, held, false_alarm_rate
    )
    fusion, held_scores, suggested = calibration.fit(calibration.held_out)
    good_scores = held_scores[calibration.good_originals(calibration.held_out)]
    scorers = [scorer for scorer in scorers if scorer.key in fusion.scales]

    deviation, area = _deviation(scorers, fusion), fit_area_rule(table, good_scores, false_alarm_rate)
    scores = fusion.score({scorer.key: table.for_cells(scorer.source, scorer.evidence) for scorer in scorers})

    def complete(fitted: Sequence[Scorer], image_labels: Mask) -> Detector:
        cell_labels = image_labels[table.copy_image[table.cell_copy]]
        return Detector(
            [scorer for scorer in fitted if scorer.key in fusion.scales],
            fusion,
            area,
            fit_type_classifier(table, cell_labels[:, 1:], scores, deviation),
            fit_suppression(table, cell_labels, scores, suggested, deviation),
        )

    def without(fold: int) -> Detector:
        return complete(held.scorers[fold], labels & (held.folds != fold)[:, None])

    detector = complete(scorers, labels)
    by_fold = dict(zip(held.scorers, in_parallel(without, list(held.scorers), silent, ""), strict=True))
    threshold = rule(detector, suggested) if rule else suggested
    judged = calibration.nested_scores(held_scores, threshold) if threshold == suggested else held_scores
    outcomes = calibration.outcomes(fusion, judged, threshold, by_fold, training.classes.reported)
    unseen_by = {i.digest: by_fold[fold] for i, fold in zip(table.images, held.folds, strict=True) if fold in by_fold}
    return Validated(detector, outcomes, good_scores, threshold, calibration.background(fusion), unseen_by, odd)


@dataclass(frozen=True)
class _Calibration:
    """Sets fusion weights and a threshold from held-out evidence. Masks and scores have an entry for each copy."""

    table: Table
    labels: Mask
    doubtful: Mask
    """Of good images that score too high to be trusted. They are judged like the rest, but set nothing."""
    scorers: Sequence[Scorer]
    held: HeldOut
    false_alarm_rate: float

    @property
    def good(self) -> Mask:
        return self.labels[:, 0] & ~self.doubtful

    @property
    def folds(self) -> Indices:
        return self.held.folds[self.table.copy_image]

    @property
    def held_out(self) -> Mask:
        """The copies whose held-out evidence counts.

        A taught good image does not. It was picked for having raised an alarm, so it says nothing of how often good
        product does, and it would lift the threshold over every real defect as faint as it.
        """
        corrections = self.labels[:, 0] & self.table.taught[self.table.copy_image]
        return (self.folds != NEVER_HELD_OUT) & ~self.table.mirrored & ~corrections

    def good_originals(self, copies: Mask) -> Mask:
        """Those of `copies` that count towards a threshold."""
        return copies & self.good & np.isin(np.arange(len(copies)), self.table.originals)

    def fit(self, copies: Mask) -> tuple[Fusion, Features, float]:
        """The fusion that `copies` give, every copy's score under it, and the threshold."""
        types = self.labels[:, 1:] & copies[:, None]
        fusion = fit_fusion(self.table, self.held.evidence, self.scorers, copies & self.good, types)
        scores = self.table.per_copy(fusion.score(self.held.evidence))
        tail = PART_TAIL if PART in self.table.features else BULK_TAIL
        return fusion, scores, robust_threshold(scores[self.good_originals(copies)], self.false_alarm_rate, tail)

    def nested_scores(self, scores: Features, threshold: float) -> Features:
        """`scores`, but judged where possible by the weights and the threshold of the other folds.

        Each is shifted by the difference of the two thresholds, so that it lies on the same side of `threshold`.
        """
        folds, held_out, nested = self.folds, self.held_out, scores.copy()
        for fold in np.unique(folds[held_out]):
            others = held_out & (folds != fold)
            if self.good_originals(others).sum() >= 2:
                _, their_scores, their_threshold = self.fit(others)
                nested[folds == fold] = their_scores[folds == fold] + threshold - their_threshold
        return nested

    def outcomes(
        self, fusion: Fusion, scores: Features, threshold: float, by_fold: Mapping[int, Detector], names: Sequence[str]
    ) -> list[Outcome]:
        """Each held-out image's outcome. An alarm is named by its strongest cell, with the types of the other folds."""
        table, folds, held_out, outcomes = self.table, self.folds, self.held_out, []
        peaks = strongest(np.arange(len(table.cell_copy)), table.cell_copy, fusion.score(self.held.evidence), 1)
        for image, copy in zip(table.images, table.originals, strict=True):
            if held_out[copy]:
                types, found = by_fold[folds[copy]].types, []
                if scores[copy] > threshold:
                    class_scores = types.class_scores(types.deviation.of_cells(table, peaks[[copy]]))
                    found.append(names[int(class_scores.argmax())])
                outcomes.append(Outcome(image=image.name, labels=image.labels, found=tuple(found), score=scores[copy]))
        return outcomes

    def background(self, fusion: Fusion) -> float:
        """The usual total of a good cell."""
        totals = fusion.total.of(fusion.standardised(self.held.evidence))
        return float(np.median(totals[(self.held_out & self.good)[self.table.cell_copy] & self.table.typical]))


def _deviation(scorers: Sequence[Scorer], fusion: Fusion) -> Deviation:
    """Each novelty scorer's part is scaled by the distance that good frames reach."""
    parts = []
    for scorer in scorers:
        if isinstance(scorer, Distance) and scorer.source.deviation_weight:
            usual = fusion.scales[scorer.key]
            parts.append((scorer, scorer.source.deviation_weight / (usual.centre + usual.spread)))
    return Deviation(parts)
