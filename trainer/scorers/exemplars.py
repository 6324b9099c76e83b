"""Which cells of a defective image stand for which of its labels, when the labels say nothing of where."""

from collections.abc import Callable

import numpy as np

from trainer.features.table import Features, Indices, Mask, Table, at_most, strongest

DEFECT_CELLS = 2
SUSPECT_CELLS = 24
"""An image with several labels shares this many out between them."""
MAX_EXEMPLARS = 1200

Deviations = Callable[[Indices], Features]
"""How the given cells depart from good product, as whitened vectors."""


def find_exemplars(table: Table, labels: Mask, suspicion: Features, deviations: Deviations) -> list[Indices]:
    """For each column of `labels` (cells, defect types), the cells that show that type.

    They are each copy's most suspicious cells. Where an image has several labels, a label gets the suspicious cells
    that are like its cells in other images, and unlike those of the rest.
    """
    candidates = np.flatnonzero(labels.any(axis=1) & table.candidate)
    mixed = labels[candidates].sum(axis=1) > 1
    plain = strongest(candidates[~mixed], table.cell_copy, suspicion, DEFECT_CELLS)
    share = MAX_EXEMPLARS // max(1, labels.any(axis=0).sum())
    known = [at_most(plain[own], share) for own in labels[plain].T]
    if not mixed.any():
        return known

    suspects = strongest(candidates[mixed], table.cell_copy, suspicion, SUSPECT_CELLS)
    directions = unit(deviations(suspects))
    # All the suspects of the other images, so that the cells around a gross defect are known for part of it.
    around = strongest(candidates[~mixed], table.cell_copy, suspicion, SUSPECT_CELLS)
    likeness = np.column_stack(
        [
            (directions @ unit(deviations(at_most(around[own], share))).T).max(axis=1, initial=0)
            for own in labels[around].T
        ]
    )
    strength = np.log1p(suspicion[suspects] - suspicion[suspects].min())
    exemplars = []
    for kind, cells in enumerate(known):
        rivals = np.delete(likeness * labels[suspects], kind, axis=1).max(axis=1)
        fit = (likeness[:, kind] if len(cells) else 1) * (1 - rivals)
        own = strongest(np.flatnonzero(labels[suspects, kind]), table.cell_copy[suspects], strength * fit, DEFECT_CELLS)
        exemplars.append(at_most(np.concatenate([cells, suspects[own]]), share))
    return exemplars


def unit(vectors: Features) -> Features:
    """Each row scaled to length 1."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
