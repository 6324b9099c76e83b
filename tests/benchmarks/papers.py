"""The experiments of the three papers, on any data set: `python -m tests.benchmarks.papers --help`."""

from dataclasses import astuple

import click
import numpy as np
from sklearn import datasets
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline

from edge_runtime.errors import BeltsightError
from tests.benchmarks.papers_data import draw, load, random_half
from tests.benchmarks.tables import print_table
from trainer.methods import E3LDA, I3ELDA, ILDA, KCCA, KNN, MIMLKNN, MLKNN, Fisherfaces
from trainer.methods.metrics import multilabel_metrics

DATA = click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True))


@click.group()
def main():
    """Each command prints a Markdown table. PATHS are CSV files, folders of class folders or .npz files."""


@main.command()
@DATA
@click.option("--per-class", default=48, show_default=True, help="Samples of each class, training and test together.")
@click.option("--repeats", default=15, show_default=True, type=click.IntRange(2))
def i3elda(paths, per_class, repeats):
    """I3E-LDA against 3E-LDA and plain 1-NN, trained on 20, 30 and 40% of the samples."""
    models = {
        "1-NN": KNN(metric="l1"),
        "3E-LDA": make_pipeline(E3LDA(), KNN(metric="l1")),
        "I3E-LDA, paper": make_pipeline(I3ELDA(standardize=False), KNN(metric="l1")),
        "I3E-LDA, default": make_pipeline(I3ELDA(), KNN(metric="l1")),
    }

    def rows():
        for data in map(load, paths):
            n_classes = len(np.unique(data.y))
            for percent in 20, 30, 40:
                n_train = per_class * n_classes * percent // 100
                counts = n_train // n_classes + (np.arange(n_classes) < n_train % n_classes)
                yield data.name, f"{percent}%", *_compare(data, models, counts, per_class - counts, repeats)

    print_table(["Data", "Training", *models, "Paper form minus 3E-LDA"], rows())


@main.command()
@DATA
@click.option(
    "--per-class", multiple=True, default=(2, 3, 5, 8), show_default=True, help="Training samples; repeatable."
)
@click.option("--repeats", default=20, show_default=True, type=click.IntRange(2))
def kcca(paths, per_class, repeats):
    """KCCA against Fisherfaces and plain 1-NN, by the number of training samples in each class."""
    models = {
        "1-NN": KNN(),
        "Fisherfaces": make_pipeline(Fisherfaces(), KNN()),
        "KCCA, paper": make_pipeline(KCCA(gamma=1, ridge=0, standardize=False, n_landmarks=None), KNN()),
        "KCCA, default": make_pipeline(KCCA(), KNN()),
        "KCCA, RBF": make_pipeline(KCCA("rbf"), KNN()),
    }

    def rows():
        for data in map(load, paths):
            n_classes = len(np.unique(data.y))
            for count in per_class:
                yield data.name, count, *_compare(data, models, [count] * n_classes, [None] * n_classes, repeats)

    print_table(["Data", "Per class", *models, "Paper form minus Fisherfaces"], rows())


@main.command()
@click.argument("path", type=click.Path(exists=True))
def ilda(path):
    """Multi-label ILDA, fitted on half of the training rows and taught the rest one at a time."""
    data = load(path)
    y = data.y if data.y.ndim == 2 else (data.y[:, None] == np.unique(data.y)).astype(int)
    train, test = _published_or_random_split(data, np.random.default_rng(0))
    first, rest = np.array_split(train, 2)

    def taught(model):
        model.fit(data.X[first], y[first])
        for row in rest:
            model.partial_fit(data.X[[row]], y[[row]])
        return model

    projections = {
        "None": None,
        "ILDA, patent": taught(ILDA(ridge=0, multilabel="replicate")),
        "ILDA, first half only": ILDA().fit(data.X[first], y[first]),
        "ILDA, incremental": taught(ILDA()),
        "ILDA, all at once": ILDA().fit(data.X[train], y[train]),
    }

    def rows():
        for name, projection in projections.items():
            features = data.X if projection is None else projection.transform(data.X)
            for stage, classifier in ("ML-kNN", MLKNN()), ("MIML-kNN", MIMLKNN()):
                scores = classifier.fit(features[train], y[train]).label_scores(features[test])
                yield name, stage, *(f"{value:.3f}" for value in astuple(multilabel_metrics(y[test], scores)))

    measures = ["Hamming loss", "One-error", "Coverage", "Ranking loss", "Average precision"]
    print_table(["Projection", "Classifier", *measures], rows())


@main.command()
@click.option("--repeats", default=20, show_default=True)
def defaults(repeats):
    """The three methods at their defaults, then 1-NN, against scikit-learn's LDA on its own small data sets."""
    methods = {"LDA, 1-NN": LinearDiscriminantAnalysis(), "I3E-LDA": I3ELDA(), "KCCA": KCCA(), "ILDA": ILDA()}
    models = {"LDA": LinearDiscriminantAnalysis()} | {name: make_pipeline(m, KNN()) for name, m in methods.items()}

    def rows():
        table = []
        for name in "iris", "wine", "breast_cancer", "digits":
            X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
            for n_train in 10 * len(np.unique(y)), len(y) // 2:
                splits = StratifiedShuffleSplit(repeats, train_size=n_train, random_state=0)
                table.append([100 * cross_val_score(model, X, y, cv=splits).mean() for model in models.values()])
                yield name.replace("_", " "), n_train, *(f"{value:.1f}" for value in table[-1])
        yield "Mean", "", *(f"{value:.1f}" for value in np.mean(table, axis=0))

    print_table(["Data", "Training samples", *models], rows())


def _compare(data, models, train_counts, test_counts, repeats):
    """Each model's mean balanced accuracy in percent, on the same splits.

    Then the third model's gain over the second, with its standard error over the splits.
    """
    if data.y.ndim != 1:
        raise click.ClickException(f"{data.name}: has several labels a sample. Use the ilda command.")
    random, accuracy = np.random.default_rng(0), np.empty((repeats, len(models)))
    for repeat in range(repeats):
        train, test = draw(data, train_counts, test_counts, random)
        for column, model in enumerate(models.values()):
            predicted = clone(model).fit(data.X[train], data.y[train]).predict(data.X[test])
            accuracy[repeat, column] = 100 * balanced_accuracy_score(data.y[test], predicted)
    gain = accuracy[:, 2] - accuracy[:, 1]
    means = [f"{value:.1f}" for value in accuracy.mean(axis=0)]
    return [*means, f"{gain.mean():+.1f} ± {gain.std(ddof=1) / np.sqrt(repeats):.1f}"]


def _published_or_random_split(data, random):
    """The training rows, shuffled because files are often sorted by label, and the test rows."""
    rows = np.arange(len(data.y))
    if data.n_published_train:
        in_train = rows < data.n_published_train
    else:
        in_train = random_half(rows if data.groups is None else data.groups, random)
    return random.permutation(rows[in_train]), rows[~in_train]


if __name__ == "__main__":
    try:
        main()
    except BeltsightError as error:
        raise SystemExit(str(error)) from error
