"""The line side of Beltsight: camera -> frame -> model -> verdict -> outbox -> MQTT."""

import os
from typing import TYPE_CHECKING, Any

# onnxruntime reads this when it is first imported; its API switch can come too late for the first event.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# OpenCV and FFmpeg would add their own lines to our one message about a damaged file.
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")

if TYPE_CHECKING:
    from edge_runtime.model.inspector import Inspector

__all__ = ["Inspector"]


def __getattr__(name: str) -> Any:
    """Import the inspector on first use, so that `beltsight --help` does not wait for onnxruntime."""
    if name == "Inspector":
        from edge_runtime.model.inspector import Inspector

        return Inspector
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
