"""Opening an ONNX graph with onnxruntime, the one way that we do it."""

import tempfile
from pathlib import Path

import onnxruntime as ort

from edge_runtime.errors import ModelError

MAX_MODEL_BYTES = 256 * 2**20
CPU = "CPUExecutionProvider"


def read_model(path: Path) -> bytes:
    """The bytes of a model file, if it is within the size limit."""
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise ModelError(f"{path}: is over the {MAX_MODEL_BYTES >> 20} MiB limit for a model. Check the path.")
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"{path}: cannot be read ({error.strerror}). Give a file from `beltsight train`.") from error


def open_session(content: bytes, name: str, threads: int = 1, provider: str = CPU) -> ort.InferenceSession:
    """Load a self-contained graph. Its threads rest between frames, and it cannot read other files."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures reach the caller as exceptions
    options.add_session_config_entry("session.force_spinning_stop", "1")
    with tempfile.TemporaryDirectory() as empty:
        # Without this, a graph loaded from bytes may name any file under the working directory as its weights.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", empty)
        try:
            return ort.InferenceSession(content, options, providers=[provider], enable_fallback=False)
        except Exception as error:  # onnxruntime's exceptions share no narrower base
            raise ModelError(
                f"{name}: is not an ONNX file that this release can load. Copy the model again or, if a newer "
                f"Beltsight made it, upgrade. onnxruntime says: {str(error).strip()[:200]}"
            ) from error
