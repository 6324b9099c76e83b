"""The names of a model's files."""

from pathlib import Path

from edge_runtime.errors import BeltsightError


def check_destination(output: Path) -> None:
    """Refuse, before any work is done, a name that would replace something other than a model."""
    if output.suffix.lower() != ".onnx" or output.is_dir():
        raise BeltsightError(f"{output}: is not a model's name. Give a file name that ends in .onnx.")


def state_path(model: Path) -> Path:
    """`cloth.state.npz` for `cloth.onnx`."""
    return model.with_suffix(".state.npz")
