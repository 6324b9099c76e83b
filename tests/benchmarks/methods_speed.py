"""The methods' speed beside their peers, on simulated data: `python -m tests.benchmarks.methods_speed`.

The KCCA peer is cca-zoo (`pip install cca-zoo`). Without it, its rows say so.
"""

import statistics
import time
from functools import partial

import click
import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from threadpoolctl import threadpool_limits

from tests.benchmarks.tables import print_table
from tests.trainer.methods.simulated import blobs
from trainer.methods import I3ELDA, ILDA, KCCA

SECONDS_PER_TIMING = 2.0
N_UPDATES = 256


def seconds(work):
    """The median wall time of as many calls as fit in two seconds, and of at least one."""
    times = []
    while sum(times) < SECONDS_PER_TIMING:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def i3elda_rows():
    for n_features, peer, name in [
        (3000, LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.5), "scikit-learn LDA, lsqr with shrinkage"),
        (3000, LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.5), "scikit-learn LDA, eigen with shrinkage"),
        (50_000, LinearDiscriminantAnalysis(solver="svd"), "scikit-learn LDA, SVD"),
    ]:
        X, y = blobs((48, 48), n_features, separation=0.2)
        ours, theirs = (seconds(partial(model.fit, X, y)) for model in (I3ELDA(), peer))
        yield f"I3E-LDA fit, 96 x {n_features:,}", ours, name, theirs


def kcca_rows():
    X, y = blobs((500,) * 4, 100, separation=0.2)
    theirs = _cca_zoo_seconds(X, y)
    for form, model in ("exact", KCCA("rbf", n_landmarks=None)), ("1,024 landmarks", KCCA("rbf")):
        yield f"KCCA fit, RBF, {form}, 2,000 x 100", seconds(partial(model.fit, X, y)), "cca-zoo KCCA", theirs


def ilda_rows():
    """An update is the mean of many, which takes in the occasional costlier one."""
    X, y = blobs((1000 + N_UPDATES, 1000, 1000, 1000, 1000), 500, separation=0.2)
    for form, model in ("default", ILDA()), ("exact", ILDA(ridge=0)):
        refit = seconds(partial(model.fit, X[:5000], y[:5000]))
        start = time.perf_counter()
        for row in range(5000, len(y)):
            model.partial_fit(X[row : row + 1], y[row : row + 1])
        yield f"ILDA update, {form}, 5,000 x 500", (time.perf_counter() - start) / N_UPDATES, "our own refit", refit


def _cca_zoo_seconds(X, y):
    try:
        from cca_zoo.nonparametric import KCCA as Peer
    except ImportError:
        return None
    views = [(X - X.mean(axis=0)) / X.std(axis=0), np.eye(y.max() + 1)[y]]
    return seconds(partial(Peer(n_components=y.max(), kernel=["rbf", "linear"]).fit, views))


def _formatted(task, ours, peer, theirs):
    comparison = ("not installed", "") if theirs is None else (f"{1000 * theirs:,.0f}", f"{theirs / ours:,.1f}x")
    return task, f"{1000 * ours:,.1f}", peer, *comparison


@click.command(help=__doc__)
@click.option("--threads", default=1, show_default=True, help="For BLAS, on both sides.")
def main(threads):
    with threadpool_limits(threads):
        rows = (_formatted(*row) for table in (i3elda_rows, kcca_rows, ilda_rows) for row in table())
        print_table(["Task", "Ours, ms", "Peer", "Peer, ms", "Speed-up"], rows)


if __name__ == "__main__":
    main()
