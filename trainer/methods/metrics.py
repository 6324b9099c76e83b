"""The five measures of multi-label classification."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import coverage_error, hamming_loss, label_ranking_average_precision_score, label_ranking_loss

from trainer.methods.backend import Array, to_numpy
from trainer.methods.labels import read_multi_hot
from trainer.methods.multilabel import decide_labels


@dataclass(frozen=True)
class MultiLabelMetrics:
    """Means over the samples. Lower is better, except for `average_precision`.

    Attributes
    ----------
    hamming_loss : the share of wrong label decisions, under the never-empty rule
    one_error : the share of samples whose best-scored label is wrong
    coverage : how many places below the first the last true label is ranked
    ranking_loss : the share of (true, false) label pairs that are misordered or tied
    average_precision : the share of true labels among those ranked at or above each true label
    """

    hamming_loss: float
    one_error: float
    coverage: float
    ranking_loss: float
    average_precision: float


def multilabel_metrics(y: Array, scores: Array) -> MultiLabelMetrics:
    """Measure signed `scores` against a multi-hot y. Both are (n_samples, n_labels), with a label in every row."""
    truth, scores = read_multi_hot(y), to_numpy(scores)
    if truth.shape != scores.shape:
        raise ValueError(f"y has shape {truth.shape} and the scores {scores.shape}. Give a score for every label.")
    if not truth.any(axis=1).all():
        raise ValueError(f"Sample {truth.any(axis=1).argmin()} has no label. Give it one, such as good, or drop it.")
    return MultiLabelMetrics(
        hamming_loss=float(hamming_loss(truth, decide_labels(scores))),
        one_error=float(1 - truth[np.arange(len(truth)), scores.argmax(axis=1)].mean()),
        coverage=float(coverage_error(truth, scores) - 1),
        ranking_loss=float(label_ranking_loss(truth, scores)),
        average_precision=float(label_ranking_average_precision_score(truth, scores)),
    )
