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
from trainer.selection.fusion import BY_AGREEMENT, BY_SUM, Fusion, Mean, Scale, fit_fusion
from trainer.selection.metrics import Rate, auroc, images_needed
from trainer.selection.threshold import LEEWAY, find_threshold, outliers, robust_threshold, training_threshold
from trainer.selection.unusual import in_unfamiliar_group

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


def fused(evidence, good, style=BY_AGREEMENT):
    """The fusion of scorers on FILTERS, from one cell of `evidence` by method for each image."""
    scorers = [
        SimpleNamespace(
            source=FILTERS, weight=1, min_spread=lambda _: 0, key=key, learns_from_defects=key[1] != "novelty"
        )
        for key in evidence
    ]
    return fit_fusion(table_of(np.where(good, "good", "hole"), range(len(good))), evidence, scorers, good, good, style)


NOVELTY, ILDA, KCCA = ((FILTERS, method) for method in ("novelty", "ilda", "kcca"))


def test_a_confident_scorer_cannot_outvote_a_gross_novelty():
    fusion = Fusion(dict.fromkeys([NOVELTY, ILDA], Scale(0, 1)), Mean({NOVELTY: 0.01, ILDA: 0.99}, soft=True))
    assert fusion.combine({NOVELTY: np.array([20.0]), ILDA: np.array([-1000.0])})[0] > 5


def test_scorers_that_agree_count_for_more_than_one_that_is_far_out():
    mean = Mean(dict.fromkeys([NOVELTY, ILDA, KCCA], 1 / 3), soft=True)
    agreed, alone = mean.of({NOVELTY: np.array([4.0, 12]), ILDA: np.array([4.0, 0]), KCCA: np.array([4.0, 0])})
    assert agreed == pytest.approx(4)
    assert alone < 2


@pytest.mark.parametrize("style", [BY_AGREEMENT, BY_SUM])
def test_a_taught_type_does_not_drown_what_sees_another(style):
    """The discriminant alone sees the holes. A scratch is only novel, and keeps its score less the margin."""
    rng, good = np.random.default_rng(0), np.arange(50) < 40
    evidence = {NOVELTY: rng.normal(size=50), ILDA: rng.normal(size=50) + 9 * ~good}
    scratch = {NOVELTY: np.array([7.0] + [-1] * 99), ILDA: np.full(100, -3.0)}
    before, after = (fused(each, good, style) for each in ({NOVELTY: evidence[NOVELTY]}, evidence))
    expected = before.combine(before.standardised(scratch)).max() - style.guard_margin
    assert after.combine(after.standardised(scratch)).max() == pytest.approx(expected)
    assert expected > 4


def test_a_batch_that_is_a_little_novel_all_over_does_not_trip_the_guard():
    rng, good = np.random.default_rng(0), np.arange(50) < 40
    fusion = fused({NOVELTY: rng.normal(size=50), ILDA: rng.normal(size=50) + 9 * ~good}, good)
    assert fusion.combine(fusion.standardised({NOVELTY: np.full(100, 6.0), ILDA: np.full(100, -3.0)})).max() < 2


def test_one_unfamiliar_group_does_not_lift_the_threshold_over_the_defects():
    scores = np.r_[stats.norm.ppf(np.linspace(0.02, 0.98, 34)), [5, 6, 6, 7, 7, 8]]
    scores = (scores - scores.mean()) / scores.std()
    assert training_threshold(scores, np.full(10, 4.0), 0.01) < 3.5 < find_threshold(scores, 0.01)


@pytest.mark.parametrize(("shift", "expected"), [(0, []), (1.5, []), (6, list(range(10)))])
def test_only_a_group_that_lies_far_out_as_a_whole_is_unfamiliar(shift, expected):
    scores = np.random.default_rng(0).normal(size=40) + shift * (np.arange(40) < 10)
    scores[-1] = 20
    assert np.flatnonzero(in_unfamiliar_group(scores, [str(n // 10) for n in range(40)])).tolist() == expected


def test_defects_just_under_the_threshold_lower_it_a_little_and_others_do_not():
    good = stats.norm.ppf(np.linspace(0.02, 0.98, 40))
    near, far, unseen, none = (training_threshold(good, np.array(x), 0.01) for x in ([3], [30], [-3], []))
    assert far == unseen == none
    assert 0.5 < none - near <= 2 * LEEWAY


@pytest.mark.parametrize("shallow", [False, True])
def test_with_scores_enough_the_training_threshold_is_their_own(shallow):
    good = stats.expon.rvs(size=40_000, random_state=0)
    threshold = training_threshold(good, np.array([2.0]), 0.01, shallow)
    assert threshold == pytest.approx(np.quantile(good, 0.99), abs=0.08 if shallow else 0.05)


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
