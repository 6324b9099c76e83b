"""The workstation side of Beltsight: data -> features -> scorers -> selection -> export. Start at `workflows`."""

import importlib
from typing import TYPE_CHECKING, Any

import edge_runtime  # noqa: F401  (turns onnxruntime's telemetry off before anything can import it)

if TYPE_CHECKING:
    from trainer.methods import I3ELDA, ILDA, KCCA

__all__ = ["I3ELDA", "ILDA", "KCCA"]


def __getattr__(name: str) -> Any:
    """Import the methods on first use: a base install has no scikit-learn, and `--help` should not wait for it."""
    if name in __all__:
        return getattr(importlib.import_module("trainer.methods"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
