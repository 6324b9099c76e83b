"""MIML-kNN in the graph agrees with its estimator."""

import numpy as np
import pytest

from tests.trainer.methods.exported import run_stage
from tests.trainer.methods.simulated import assert_close, awkward_sets, tagged
from trainer.export.multilabel import add_miml_knn
from trainer.export.projection import add_projection
from trainer.methods import ILDA, MIMLKNN
from trainer.methods.multilabel import decide_labels


@pytest.mark.parametrize("name", awkward_sets())
@pytest.mark.parametrize("neighbourhood", [(10, 20), (1, 1), (3, 500)])
def test_export_agrees_with_the_estimator(neighbourhood, name):
    X, y, queries = awkward_sets()[name]
    labels = (y[:, None] == np.unique(y)) | (np.random.default_rng(0).random((len(y), 1 + y.max())) < 0.2)
    model = MIMLKNN(*neighbourhood).fit(X, labels)
    scores, initializers = run_stage(add_miml_knn, model, queries)
    assert_close(scores, model.label_scores(queries), 1e-5)
    assert initializers["stage.references"].shape == X.shape


@pytest.mark.parametrize("seed", range(3))
def test_ilda_then_miml_knn_in_one_graph_decides_alike_on_new_and_training_samples(seed):
    X, y = tagged(200, 40, seed=seed)
    X = (X + 1e4).astype(np.float32)
    ilda = ILDA().fit(X[:100], y[:100])
    model = MIMLKNN().fit(ilda.transform(X[:100]), y[:100])

    def add_both(graph, x, fitted, name):
        return add_miml_knn(graph, add_projection(graph, x, ilda.projection_, name), fitted, name)

    scores = run_stage(add_both, model, X)[0]
    assert_close(scores, model.label_scores(ilda.transform(X)), 1e-5)
    np.testing.assert_array_equal(decide_labels(scores), model.predict(ilda.transform(X)))
