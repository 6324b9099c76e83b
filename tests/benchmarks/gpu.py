"""The methods on a GPU against the CPU, on simulated data: `python -m tests.benchmarks.gpu`.

It runs the GPU tests, then times each fit, the copy to the GPU included. It fails if a prediction differs.
"""

from pathlib import Path

import click
import numpy as np
import pytest
from sklearn.base import clone

from tests.benchmarks.methods_speed import seconds
from tests.benchmarks.tables import print_table
from tests.trainer.methods.simulated import blobs
from trainer.methods import I3ELDA, ILDA, KCCA, KNN
from trainer.methods.backend import require_device, to_device

GPU_TESTS = [
    Path(__file__).parents[1] / "trainer" / name for name in ("methods/test_backend.py", "workflows/test_gpu.py")
]
N_CLASSES = 4
N_QUERIES = 2000


def timed_predictions(method, device, X, y):
    """Seconds to fit all rows but the last N_QUERIES, and 1-NN's predictions for those."""
    model, train = clone(method), slice(-N_QUERIES)

    def fit():  # it ends by copying the projection to the host, which waits for the GPU
        model.fit(to_device(X[train], device), y[train])

    if device == "cuda":
        fit()  # CuPy compiles its kernels on first use
    duration, features = seconds(fit), model.transform(X)
    return duration, KNN().fit(features[train], y[train]).predict(features[-N_QUERIES:])


@click.command(help=__doc__)
@click.option("--samples", default=20_000, show_default=True)
@click.option("--features", default=2048, show_default=True)
def main(samples, features):
    try:
        require_device("cuda")
    except RuntimeError as error:
        raise click.ClickException(str(error)) from error
    if pytest.main(["-q", "-k", "cuda", *map(str, GPU_TESTS)]):
        raise click.ClickException("The GPU tests failed; their report is above.")
    X, y = blobs(((samples + N_QUERIES) // N_CLASSES,) * N_CLASSES, features, separation=0.1)
    rows = []
    for method in I3ELDA(), KCCA(), ILDA():
        (cpu_s, on_cpu), (gpu_s, on_gpu) = (timed_predictions(method, device, X, y) for device in ("cpu", "cuda"))
        differing = np.count_nonzero(on_cpu != on_gpu)
        rows.append((type(method).__name__, f"{cpu_s:.2f}", f"{gpu_s:.3f}", f"{cpu_s / gpu_s:.1f}x", differing))
    print_table(["Method", "CPU, s", "GPU, s", "Speed-up", f"Differing predictions of {N_QUERIES:,}"], rows)
    if any(row[-1] for row in rows):
        raise click.ClickException("The GPU's predictions differ from the CPU's.")


if __name__ == "__main__":
    main()
