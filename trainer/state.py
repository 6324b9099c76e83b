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
from trainer.descriptors.descriptor import Descriptor
from trainer.destination import state_path
from trainer.features.table import Image, Table
from trainer.labels.example import Classes
from trainer.methods import ILDA
from trainer.outcome import Outcome
from trainer.views.discriminant import Sphere
from trainer.views.fitting import Resumption

STATE_VERSION = 1
_TABLE_ARRAYS = ("take_image", "mirrored", "window_take", "cell_window", "typical", "candidate")
Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class State:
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


def write_state(state: State, path: Path) -> None:
    """Store a state. models/README.md lists its arrays."""
    header = _Header(
        id=state.id,
        descriptor=state.descriptor.name,
        cell=state.descriptor.cell,
        classes=state.classes,
        images=state.table.images,
        sources=list(state.table.features),
        outcomes=state.outcomes,
    )
    arrays: dict[str, Any] = {
        "version": STATE_VERSION,
        "header": np.frombuffer(header.model_dump_json().encode(), np.uint8),
        "descriptor": np.frombuffer(state.descriptor.content, np.uint8),
        **{name: getattr(state.table, name) for name in _TABLE_ARRAYS},
        **_under("features", state.table.features),
    }
    for source, (sphere, ilda) in state.resumption.learnt.items():
        arrays |= _under(f"ilda.{source}", ilda.to_arrays()) | _under(f"sphere.{source}", vars(sphere))
    with path.open("wb") as file:
        np.savez(file, **arrays)


def read_state(model: Path, state_id: str) -> State:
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


def _parse(arrays: Arrays) -> State:
    header = _Header.model_validate_json(arrays["header"].tobytes())
    features = {source: arrays[f"features.{source}"] for source in header.sources}
    table = Table(header.images, features=features, **{name: arrays[name] for name in _TABLE_ARRAYS})
    learnt = {}
    for source in header.sources:
        if ilda := _below(f"ilda.{source}", arrays):
            sphere = _below(f"sphere.{source}", arrays)
            learnt[source] = Sphere(**sphere), ILDA.from_arrays(ilda)
    descriptor = Descriptor(header.descriptor, header.cell, arrays["descriptor"].tobytes())
    return State(header.id, descriptor, header.classes, table, Resumption(len(table.images), learnt), header.outcomes)


def _under(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def _below(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    return {name.removeprefix(f"{prefix}."): arrays[name] for name in arrays if name.startswith(f"{prefix}.")}
