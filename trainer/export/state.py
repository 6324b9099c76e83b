"""The training state: what `teach` needs in place of the original photos. It lies beside the model, without pickle."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from edge_runtime.errors import BeltsightError
from trainer.data.example import Classes
from trainer.features.descriptor import Descriptor
from trainer.features.sources import SOURCES
from trainer.features.table import Image, Table
from trainer.methods import ILDA
from trainer.scorers.normaliser import Normaliser
from trainer.scorers.training_set import Resumption
from trainer.selection.metrics import Outcome

STATE_VERSION = 1
_TABLE_ARRAYS = {
    "take_image": "copy_image",
    "mirrored": "mirrored",
    "window_take": "window_copy",
    "cell_window": "cell_window",
    "typical": "typical",
    "candidate": "candidate",
}
"""The name under which the format stores each field of the table."""
Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class TrainingState:
    """`id` is also in the model's metadata, so that a state is never taken for another model's."""

    id: str
    descriptor: Descriptor
    classes: Classes
    table: Table
    resumption: Resumption
    outcomes: list[Outcome]


class _Header(BaseModel):
    id: str
    descriptor: str
    cell: int | None
    classes: Classes
    images: list[Image]
    sources: list[str]
    outcomes: list[Outcome]


def state_path(model: Path) -> Path:
    """The path of a model's state: `cloth.state.npz` for `cloth.onnx`."""
    return model.with_suffix(".state.npz")


def write_state(state: TrainingState, path: Path) -> None:
    """Store a state. models/README.md lists its arrays."""
    header = _Header(
        id=state.id,
        descriptor=state.descriptor.name,
        cell=state.descriptor.cell,
        classes=state.classes,
        images=state.table.images,
        sources=[source.name for source in state.table.features],
        outcomes=state.outcomes,
    )
    arrays: dict[str, Any] = {
        "version": STATE_VERSION,
        "header": np.frombuffer(header.model_dump_json().encode(), np.uint8),
        "descriptor": np.frombuffer(state.descriptor.content, np.uint8),
        **{name: getattr(state.table, field) for name, field in _TABLE_ARRAYS.items()},
        **{f"features.{source.name}": rows for source, rows in state.table.features.items()},
    }
    for source, (normaliser, ilda) in state.resumption.learnt.items():
        arrays |= _under(f"ilda.{source.name}", ilda.to_arrays()) | _under(f"sphere.{source.name}", vars(normaliser))
    with path.open("wb") as file:
        np.savez(file, **arrays)


def read_state(model: Path, state_id: str) -> TrainingState:
    """The state beside `model`, which must be the one called `state_id`."""
    path = state_path(model)
    cure = f"Put the state that was saved with {model.name} there, or train again from all the photos."
    if not path.exists():
        raise BeltsightError(f"{path}: does not exist. {cure}")
    try:
        with np.load(path) as arrays:
            if arrays["version"] > STATE_VERSION:
                raise BeltsightError(
                    f"{path}: has state format {arrays['version']}, and this release reads formats up to "
                    f"{STATE_VERSION}. Upgrade Beltsight."
                )
            state = _parse(arrays)
    except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise BeltsightError(f"{path}: is damaged, or is not a training state. {cure}") from error
    if state.id != state_id:
        raise BeltsightError(f"{path}: belongs to another model. {cure}")
    return state


def _parse(arrays: Arrays) -> TrainingState:
    header = _Header.model_validate_json(arrays["header"].tobytes())
    features = {SOURCES[name]: arrays[f"features.{name}"] for name in header.sources}
    table = Table(header.images, features=features, **{field: arrays[name] for name, field in _TABLE_ARRAYS.items()})
    learnt = {}
    for source in features:
        if ilda := _below(f"ilda.{source.name}", arrays):
            learnt[source] = Normaliser(**_below(f"sphere.{source.name}", arrays)), ILDA.from_arrays(ilda)
    descriptor = Descriptor(header.descriptor, header.cell, arrays["descriptor"].tobytes())
    return TrainingState(
        header.id, descriptor, header.classes, table, Resumption(len(table.images), learnt), header.outcomes
    )


def _under(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def _below(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    return {name.removeprefix(f"{prefix}."): arrays[name] for name in arrays if name.startswith(f"{prefix}.")}
