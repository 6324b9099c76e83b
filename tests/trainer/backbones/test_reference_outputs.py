"""The networks against stored outputs, so that no change of code, onnxruntime or processor moves them unnoticed.

After a change that is meant to move them, run this file with `python -m` to store them again.
"""

from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest

from edge_runtime.frames.decode import read_image
from tests.support.cloth import require_weights
from trainer.backbones import weights
from trainer.features.descriptor import build_descriptor

STORED = Path(__file__).with_name("reference_outputs.npz")
PHOTO = Path(__file__).parents[3] / "models/format-1/hole.png"
CASES = {
    "texture": ("texture", 3, False),
    "fast": ("fast", 3, False),
    "balanced": ("balanced", 3, False),
    "balanced grey": ("balanced", 1, False),
    "accurate": ("accurate", 3, False),
    "accurate classifier": ("accurate", 3, True),
}
SAMPLES = 400
LEVELS = ort.GraphOptimizationLevel


def outputs(case, level=LEVELS.ORT_ENABLE_ALL):
    """A fixed sample of each of the descriptor's outputs, for a window that is not square."""
    name, channels, plain = CASES[case]
    for checkpoint in {"texture": [], "fast": [weights.MOBILENET]}.get(name, [weights.MOBILENET, weights.DINOV2_SMALL]):
        require_weights(checkpoint)
    options, descriptor, found = ort.SessionOptions(), build_descriptor(name, channels, plain=plain), {}
    options.graph_optimization_level, options.intra_op_num_threads = level, 1
    for content in filter(None, (descriptor.content, descriptor.second_stage)):
        session = ort.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        results = session.run(None, {"window": read_image(PHOTO)[:144, :208, :channels].copy()})
        for output, result in zip(session.get_outputs(), results, strict=True):
            found[f"{case}.{output.name}"] = result.ravel()[np.arange(SAMPLES) * 7919 % result.size]
    return found


@pytest.mark.parametrize(
    ("case", "level"),
    [
        *((case, LEVELS.ORT_ENABLE_ALL) for case in CASES),
        *((case, LEVELS.ORT_DISABLE_ALL) for case in ("accurate", "accurate classifier")),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_the_networks_give_their_stored_outputs(case, level):
    """Without optimisation, onnxruntime rounds differently, as another processor does."""
    found = outputs(case, level)
    with np.load(STORED) as stored:
        assert set(found) == {name for name in stored if name.startswith(f"{case}.")}
        for name, values in found.items():
            tolerance = 3e-3 if case == "accurate classifier" and "mobilenet" not in name else 2e-4
            assert np.linalg.norm(values - stored[name]) <= tolerance * np.linalg.norm(stored[name]), name


if __name__ == "__main__":
    np.savez_compressed(STORED, **{name: values for case in CASES for name, values in outputs(case).items()})
