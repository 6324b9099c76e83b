"""The detector, which tells good from defective and says where and of which type: its NumPy and ONNX forms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edge_runtime.model.metadata import DEFAULT_SHARD, SHARD, THRESHOLD, ModelInfo
from trainer.features.alignment import ALIGNED_CELL
from trainer.features.describer import Described
from trainer.features.descriptor import Descriptor
from trainer.features.sources import FeatureSource
from trainer.features.table import Features
from trainer.features.windows import Results, Windows, add_windows
from trainer.graph import Graph, Tensor
from trainer.scorers.base import Key, Scorer, WindowGraph
from trainer.scorers.suppression import Suppression, add_suppress, suppress
from trainer.scorers.type_classifier import TypeClassifier
from trainer.selection.cascade import Cascade, add_lane_step, add_without_echoes, without_echoes
from trainer.selection.fusion import Fusion, Stack
from trainer.selection.model import Judgement, Model, add_best_label, add_projection_output
from trainer.selection.threshold import AreaRule

LOST = 1000.0
"""What is added to every cell's score in a frame where no part is found, so that no threshold passes it."""


@dataclass(frozen=True)
class _Screened:
    """Names in a graph of the first stage's results. Each has a first axis for the windows."""

    scores: str
    class_scores: str
    stacks: list[Stack]
    kept: list[str]
    """The shares that suppression leaves, if there is any."""
    others: list[str]
    """A part's pose and match, and the pooled projection, where the model has them."""


@dataclass(frozen=True)
class Detector(Model):
    """Fuses its scorers for each cell, in one stage or two. A frame's score is that of its highest cell."""

    cascade: Cascade
    area: AreaRule
    types: Sequence[TypeClassifier]
    """One for each stage."""
    suppression: Suppression | None

    def score(self, frame: Described, frame_cells: int | None = None) -> float:
        """A frame's score. If `frame` is only a part, `frame_cells` says how many cells the whole has."""
        scores, _ = self._cell_scores(list(frame.windows()), frame.grid)
        return float(scores.max()) + LOST * frame.lost - self.area.deduction(frame_cells or frame.cells)

    def judge(self, frame: Described) -> Judgement:
        windows = [{source: x.astype(np.float64) for source, x in rows.items()} for rows in frame.windows()]
        scores, shares = self._cell_scores(windows, frame.grid)
        scores += LOST * frame.lost - self.area.deduction(frame.cells)
        class_scores = []
        for rows, share in zip(windows, shares, strict=True):
            by_stage = [types.class_scores(types.deviation.of(rows)) for types in self.types[: 1 + bool(share)]]
            class_scores.append(by_stage[0] + share / 2 * (by_stage[-1] - by_stage[0]))
        return Judgement(float(scores.max()), np.concatenate(class_scores), scores)

    def add_outputs(self, graph: Graph, descriptor: Descriptor, info: ModelInfo) -> dict[str, Tensor]:
        shard = graph.optional_input(SHARD, (np.int64, [2]), default=graph.constant([0, 1], DEFAULT_SHARD))
        first, step = (graph.op("Gather", shard, part) for part in (0, 1))
        windows = add_windows(graph, info.frame, descriptor.cell, info.frame_size)
        numbers = windows.add_numbers(graph, first, step)
        if self.cascade.second:
            scores, class_scores, *projected = self._add_both_stages(graph, descriptor, windows, first, step)
        else:
            screened = self._add_first_stage(graph, descriptor, windows, numbers)
            scores, class_scores, projected = screened.scores, screened.class_scores, screened.others
        of_part: dict[str, Tensor] = {}
        if alignment := descriptor.alignment:
            pose, match, *projected = projected
            of_part, shape = _add_part_outputs(graph, pose, match, info), graph.constant([-1, *alignment.grid])
            lost = graph.cast(graph.op("Less", "match", alignment.least_match), "f")
            scores = graph.op("Add", scores, graph.op("Mul", lost, LOST))
        else:
            graph.op("Identity", windows.add_origins(graph, numbers), name="window_origins")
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

    def _of_stage(self, second: bool) -> list[Scorer]:
        return [scorer for scorer in self.scorers if scorer.source.second_stage == second]

    def _cell_scores(
        self, windows: Sequence[Mapping[FeatureSource, Features]], grid: tuple[int, int]
    ) -> tuple[Features, Features]:
        """A frame's scores (windows, rows, columns), and how much of each window's come from the second stage."""
        scores = np.array([self._fused(self.cascade.first, rows, grid) for rows in windows])
        if not self.cascade.second:
            return scores, np.zeros(len(scores))
        shares = self.cascade.second_shares(scores.max(axis=(1, 2)))
        for doubtful in np.flatnonzero(shares).tolist():
            second = without_echoes(scores[doubtful], self._fused(self.cascade.second, windows[doubtful], grid))
            scores[doubtful] += shares[doubtful] * (second - scores[doubtful])
        return scores, shares

    def _fused(self, fusion: Fusion, rows: Mapping[FeatureSource, Features], grid: tuple[int, int]) -> Features:
        """One window's scores under one stage's `fusion`, (rows, columns)."""
        z = fusion.standardised({s.key: s.evidence(rows[s.source]) for s in self.scorers if s.key in fusion.scales})
        share = self.area.window_share(grid[0] * grid[1])
        z |= {key: x * share for key, x in z.items() if key[0].per_window}
        if not self.suppression:
            return fusion.combine(z).reshape(grid)
        kept, of_window = self.suppression.kept_shares(rows)
        z |= {key: np.minimum(x, x * of_window) for key, x in z.items() if key[0].per_window}
        return suppress(fusion.combine(z).reshape(grid), kept.reshape(grid))

    def _add_first_stage(self, graph: Graph, descriptor: Descriptor, windows: Windows, numbers: str) -> _Screened:
        """Run the first stage on the windows `numbers`."""
        grid, carried = _add_grid(graph, descriptor, windows), list[list[Key]]()
        share, fusion = self.area.add_window_share(graph, grid), self.cascade.first

        def per_window(body: Graph, pixels: str, _turn: str) -> Results:
            sources, others = descriptor.add_with_pose(body, pixels)
            window = WindowGraph(body, sources)
            stacks = fusion.add_standardised(window, self._of_stage(second=False))
            kept = self.suppression.add_kept_shares(window) if self.suppression else ()
            for number, (keys, x) in enumerate(stacks):
                if keys[0][0].per_window:
                    x = body.op("Mul", x, share)
                    stacks[number] = keys, body.op("Min", x, body.op("Mul", x, kept[1])) if kept else x
            results = [_add_fused(body, fusion, stacks, kept[:1], grid), self.types[0].add_class_scores(window)]
            if self.cascade.second:
                carried.extend(keys for keys, _ in stacks)
                results += [*(x for _, x in stacks), *kept[:1]]
            others += [name for source, name in window.projected.items() if source.per_window]
            return [(name, "f") for name in (*results, *others)]

        scores, class_scores, *rest = windows.add_loop(graph, numbers, per_window)
        stacks = [(keys, rest.pop(0)) for keys in carried]
        return _Screened(scores, class_scores, stacks, [rest.pop(0)] if carried and self.suppression else [], rest)

    def _add_both_stages(
        self, graph: Graph, descriptor: Descriptor, windows: Windows, first: str, step: str
    ) -> list[str]:
        """The scores, class scores and any projections of every `step`-th window from the `first` on."""
        lane_step = add_lane_step(graph, step)
        numbers = windows.add_numbers(graph, graph.op("Mod", first, lane_step), lane_step)
        screened = self._add_first_stage(graph, descriptor, windows, numbers)
        peaks = graph.op("ReduceMax", screened.scores, [1, 2], keepdims=0)
        shares = self.cascade.add_second_shares(graph, peaks, numbers)
        own = graph.op("Div", windows.add_numbers(graph, first, step), lane_step)
        doubtful = graph.op("Compress", own, graph.op("Greater", graph.op("Gather", shares, own), 0.0))

        some, none, results = graph.body(), graph.body(), [screened.scores, screened.class_scores]
        judged = self._add_second_stage(some, descriptor, windows, numbers, doubtful, screened)
        share, places = (
            some.op("Reshape", some.op("Gather", shares, doubtful), [-1, 1, 1]),
            some.op("Unsqueeze", doubtful, [1]),
        )
        changed = []
        for whole, new, weight in zip(results, judged, (1.0, 0.5), strict=True):
            old = some.op("Gather", whole, doubtful)
            change = some.op("Mul", some.op("Sub", new, old), some.op("Mul", share, weight))
            changed.append(some.op("ScatterND", whole, places, some.op("Add", old, change)))
        results = graph.ops(
            "If",
            len(results),
            graph.op("Greater", graph.op("Size", doubtful), 0),
            then_branch=graph.subgraph(some, {}, dict.fromkeys(changed, ("f", None))),
            else_branch=none.to_proto({}, {none.op("Identity", whole): ("f", None) for whole in results}),
        )
        return [graph.op("Gather", whole, own) for whole in (*results, *screened.others)]

    def _add_second_stage(
        self, graph: Graph, descriptor: Descriptor, windows: Windows, numbers: str, doubtful: str, screened: _Screened
    ) -> list[str]:
        """The second stage's scores and class scores, for the `doubtful` places among the windows `numbers`."""
        grid, fusion = _add_grid(graph, descriptor, windows), self.cascade.last

        def per_window(body: Graph, pixels: str, turn: str) -> Results:
            window, place = (
                WindowGraph(body, descriptor.add_second_stage(body, pixels)),
                body.op("Gather", doubtful, turn),
            )
            stacks = [(keys, body.op("Gather", x, place)) for keys, x in screened.stacks]
            stacks += fusion.add_standardised(window, self._of_stage(second=True))
            scores = _add_fused(body, fusion, stacks, [body.op("Gather", x, place) for x in screened.kept], grid)
            scores = add_without_echoes(body, body.op("Gather", screened.scores, place), scores)
            return [(scores, "f"), (self.types[1].add_class_scores(window), "f")]

        return windows.add_loop(graph, graph.op("Gather", numbers, doubtful), per_window)


def _add_fused(graph: Graph, fusion: Fusion, stacks: Sequence[Stack], kept: Sequence[str], grid: str) -> str:
    """One window's scores, (cells, 1). `kept` has the shares that suppression leaves, or is empty."""
    scores = fusion.add_combine(graph, stacks)
    return add_suppress(graph, scores, kept[0], grid) if kept else scores


def _add_grid(graph: Graph, descriptor: Descriptor, windows: Windows) -> str:
    """A window's rows and columns of cells."""
    if descriptor.cell:
        return graph.op("Div", windows.size, descriptor.cell)
    return graph.constant(descriptor.alignment.grid if descriptor.alignment else (1, 1))


def _add_part_outputs(graph: Graph, pose: str, match: str, info: ModelInfo) -> dict[str, Tensor]:
    """A part's one window is the aligned picture, and `pose` leads from there to the frame."""
    x, y, *_ = info.frame.roi or (0, 0)
    graph.op("Identity", [[0, 0]], name="window_origins")
    graph.op("Identity", [ALIGNED_CELL] * 2, name="cell_size")
    graph.op("Add", graph.op("Squeeze", pose, [0]), np.array([[0, 0, x], [0, 0, y]], float), name="pose")
    graph.op("Squeeze", match, name="match")
    return {"pose": ("f", [2, 3]), "match": ("f", [])}
