"""Finding, on this machine, the file of the model that a station runs."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from edge_runtime.errors import BeltsightError
from edge_runtime.model.inspector import Inspector
from edge_runtime.model.metadata import ModelInfo
from trainer.export.state import has_state


class ModelFile(NamedTuple):
    """`id` is the name by which events know it."""

    id: str
    path: Path
    info: ModelInfo


class Library:
    """Looks in `places`: model files, and folders with their direct sub-folders. Each file is opened once."""

    def __init__(self, places: Sequence[Path]) -> None:
        self._places = places
        self._lock = threading.Lock()
        self._opened: dict[tuple[Path, int, int], ModelFile | None] = {}

    def models(self) -> dict[str, ModelFile]:
        """By id. Of several copies, one that has its training state beside it."""
        with self._lock:
            found = [model for path in self._paths() if (model := self._open(path))]
        return {model.id: model for model in sorted(found, key=lambda model: has_state(model.path))}

    def _paths(self) -> Iterator[Path]:
        for place in self._places:
            paths = [*place.glob("*.onnx"), *place.glob("*/*.onnx")] if place.is_dir() else [place]
            yield from (path.absolute() for path in paths if not path.name.startswith("."))

    def _open(self, path: Path) -> ModelFile | None:
        try:
            status = path.stat()
        except OSError:
            return None
        key = (path, status.st_mtime_ns, status.st_size)
        if key not in self._opened:
            self._opened[key] = None
            with suppress(BeltsightError):  # such as a backbone
                inspector = Inspector(path)
                self._opened[key] = ModelFile(inspector.model_id, path, inspector.info)
        return self._opened[key]
