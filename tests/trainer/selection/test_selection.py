from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from trainer.data.example import Classes
from trainer.features.sources import FILTERS, POOLED
from trainer.features.table import Image, Table
from trainer.scorers.estimators import plan_for
from trainer.selection.folds import NEVER_HELD_OUT, assign_folds
from trainer.selection.fusion import Fusion, Scale, WeightedSum, fit_fusion
from trainer.selection.metrics import Rate, auroc, images_needed
from trainer.selection.threshold import find_threshold, outliers, robust_threshold

CLASSES = Classes("good", ("hole",))


def table_of(labels, groups, taught=False):
    images = [
        Image(name="", labels=(a,), group=str(b), digest="", cells=1, taught=taught)
        for a, b in zip(labels, groups, strict=True)
    ]
    rows, yes = np.arange(len(images)), np.ones(len(images), bool)
    return Table(images, rows, ~yes, rows, rows, yes, yes, {})


@given(st.lists(st.tuples(st.sampled_from(["good", "hole"]), st.integers(0, 12)), min_size=2, max_size=60))
def test_a_group_is_never_split_and_every_fold_can_be_trained(images):
    labels, groups = map(np.array, zip(*images, strict=True))
    folds = assign_folds(table_of(labels, groups), CLASSES)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    if len(set(groups[labels == "good"])) >= 2:
        assert all((labels[folds != fold] == "good").any() for fold in set(folds) - {NEVER_HELD_OUT})


def test_classes_are_spread_evenly():
    labels = np.array(["good"] * 20 + ["hole"] * 10)
    folds = assign_folds(table_of(labels, range(30)), CLASSES)
    assert np.bincount(folds[:20]).tolist() == [4] * 5
    assert np.bincount(folds[20:]).tolist() == [2] * 5


@pytest.mark.parametrize(
    "shape", [stats.gumbel_r(scale=0.78), stats.norm(), stats.expon()], ids=["gumbel", "normal", "exponential"]
)
@pytest.mark.parametrize(("count", "rate"), [(20, 0.05), (40, 0.01), (40, 0.05), (1000, 0.01), (300, 0.3)])
def test_the_false_alarm_rate_holds_on_average(shape, count, rate):
    draws = shape.rvs((300, count), random_state=0)
    reached = np.mean([shape.sf(find_threshold(scores, rate)) for scores in draws])
    assert 0.3 * rate < reached < 1.7 * rate


@pytest.mark.parametrize(("labels", "first"), [(("hole",), "i3e-lda"), (("hole", "stain"), "kcca")])
def test_auto_prefers_a_multi_label_method_only_where_a_photo_has_several(labels, first):
    table = replace(table_of(["hole"], [0]), features={POOLED: np.zeros((1, 1))})
    table.images[0] = table.images[0].model_copy(update={"labels": labels})
    assert plan_for(table, "auto")[0] == (POOLED, first)


@given(st.lists(st.floats(-10, 100), min_size=2, max_size=50))
def test_a_lower_rate_never_lowers_the_threshold(scores):
    thresholds = [find_threshold(np.array(scores), rate) for rate in (0.02, 0.01, 0.001)]
    assert thresholds == sorted(thresholds)


@given(*[st.lists(st.integers(0, 9), min_size=1, max_size=20)] * 2)
def test_auroc_equals_scikit_learns_with_ties(positives, negatives):
    expected = roc_auc_score([1] * len(positives) + [0] * len(negatives), positives + negatives)
    assert auroc(np.array(positives, float), np.array(negatives, float)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("count", "total", "interval"),
    [(0, 40, (0, 0.0881)), (3, 10, (0.0667, 0.6525)), (10, 10, (0.6915, 1)), (0, 0, (0, 1))],
)
def test_intervals_are_exact(count, total, interval):
    assert Rate(count=count, total=total).interval == pytest.approx(interval, abs=1e-4)


def test_one_per_cent_takes_299_images():
    assert images_needed(0.01) == 299


def test_a_confident_scorer_cannot_outvote_a_gross_novelty():
    weights = {(FILTERS, "novelty"): 0.01, (FILTERS, "ilda"): 1}
    fusion = Fusion(dict.fromkeys(weights, Scale(0, 1)), WeightedSum(weights))
    assert fusion.score({(FILTERS, "novelty"): np.array([20.0]), (FILTERS, "ilda"): np.array([-1000.0])})[0] > 5


def test_weights_for_one_type_do_not_drown_what_sees_another():
    """The discriminant alone sees the holes. A scratch shows only as novelty, and must score as it did without them."""
    rng, good = np.random.default_rng(0), np.arange(50) < 40
    table, types = table_of(np.where(good, "good", "hole"), range(50)), ~good[:, None]
    novelty = SimpleNamespace(source=FILTERS, prior_weight=1, min_spread=lambda _: 0)
    scorers = [
        SimpleNamespace(**vars(novelty), key=(FILTERS, method), learns_from_defects=method == "ilda")
        for method in ("novelty", "ilda")
    ]
    evidence = {(FILTERS, "novelty"): rng.normal(size=50), (FILTERS, "ilda"): rng.normal(size=50) + 9 * ~good}
    scratch = {(FILTERS, "novelty"): np.array([5.0]), (FILTERS, "ilda"): np.array([-1.0])}
    before = fit_fusion(table, evidence, scorers[:1], good, types[:, :0]).score(scratch)
    assert fit_fusion(table, evidence, scorers, good, types).score(scratch) == pytest.approx(before)


@pytest.mark.parametrize("strays", [0, 1, 4, 12])
def test_outliers_are_the_strays_and_no_others(strays):
    scores = stats.gumbel_r(scale=0.78).ppf(np.linspace(0.01, 0.99, 40))
    scores[:strays] = 15
    assert np.flatnonzero(outliers(scores)).tolist() == list(range(strays))


@pytest.mark.parametrize(("count", "rate"), [(20, 0.05), (40, 0.01), (1000, 0.01)])
def test_the_robust_threshold_keeps_the_false_alarm_rate(count, rate):
    shape = stats.gumbel_r(scale=0.78)
    reached = np.mean([shape.sf(robust_threshold(scores, rate)) for scores in shape.rvs((300, count), random_state=0)])
    assert 0.3 * rate < reached < 1.2 * rate
