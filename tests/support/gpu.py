"""A GPU, for the tests that need one."""

import pytest

from trainer.methods.backend import require_device


def require_gpu():
    """Skip the test unless CuPy finds a GPU."""
    try:
        require_device("cuda")
    except RuntimeError:
        pytest.skip("needs CuPy and a GPU")
