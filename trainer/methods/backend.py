"""Where the arrays live. The fitting code follows its input: numpy on the CPU, CuPy on a GPU."""

from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace, device, is_array_api_obj, is_cupy_array, is_numpy_array
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = Any
"""An array of any library that follows the array API standard; float64 unless its description says otherwise."""

Floats: TypeAlias = NDArray[np.float64]

DEVICES = ("cpu", "cuda")


def require_device(name: str) -> None:
    """Raise ValueError if `name` is not one of DEVICES, and RuntimeError if this computer cannot use it."""
    if name not in DEVICES:
        raise ValueError(f"{name!r} is not a device. Choose {' or '.join(DEVICES)}.")
    if name == "cuda":
        _working_cupy()


def to_device(array: Array, name: str) -> Array:
    """The array on "cpu" (numpy) or "cuda" (CuPy). An estimator fitted on the result computes there."""
    require_device(name)
    return _working_cupy().asarray(array) if name == "cuda" else to_numpy(array)


def to_numpy(array: Array) -> NDArray[Any]:
    """The array in main memory, copied only if it is elsewhere."""
    if is_cupy_array(array):
        return array.get()
    return np.from_dlpack(array, device="cpu") if is_foreign(array) else np.asarray(array)


def on_host(data: Any) -> Any:
    """Like `to_numpy`, but lists, data frames and sparse matrices pass unchanged, for scikit-learn to check."""
    return to_numpy(data) if is_foreign(data) else data


def is_foreign(array: object) -> bool:
    """Whether this is an array of another library than numpy. Lists and data frames are not."""
    return is_array_api_obj(array) and not is_numpy_array(array)


def namespace(array: Array) -> Any:
    """The module of functions for this array."""
    return np if isinstance(array, np.ndarray) else array_namespace(array)


def beside(reference: Array, values: ArrayLike) -> Array:
    """Numpy `values` in the library and on the device of `reference`, with their own dtype."""
    return namespace(reference).asarray(np.asarray(values), device=device(reference))


def zeros(reference: Array, *shape: int) -> Array:
    """Zeros with the dtype and device of `reference`."""
    return namespace(reference).zeros(shape, dtype=reference.dtype, device=device(reference))


def identity(reference: Array, size: int) -> Array:
    """The identity matrix with the dtype and device of `reference`."""
    return namespace(reference).eye(size, dtype=reference.dtype, device=device(reference))


def _working_cupy() -> ModuleType:
    try:
        import cupy
    except ImportError as error:
        raise RuntimeError(
            "The cuda device needs CuPy, which is not installed. Install the build for your CUDA release "
            "(such as `pip install cupy-cuda12x`), or use the cpu device."
        ) from error
    advice = "Check the driver with `nvidia-smi`, or use the cpu device."
    try:
        count = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise RuntimeError(f"CuPy found no usable GPU ({error}). {advice}") from error
    if not count:
        raise RuntimeError(f"CuPy found no GPU. {advice}")
    return cupy
