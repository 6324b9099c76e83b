"""The training state: what `teach` needs in place of the original photos. It lies beside the model, without pickle."""

import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from edge_runtime.atomic import atomic_path
from edge_runtime.errors import BeltsightError
from trainer.data.example import Classes
from trainer.features.alignment import Alignment
from trainer.features.describer import Described
from trainer.features.descriptor import Descriptor
from trainer.features.sources import SOURCES
from trainer.features.table import Image, Table
from trainer.methods import ILDA
from trainer.scorers.normaliser import Normaliser
from trainer.scorers.training_set import Resumption
from trainer.selection.good_sample import GoodSample
from trainer.selection.metrics import Outcome

STATE_VERSION = 3
"""A state is written in the oldest format that can hold it: 2 for a part, and 3 for a cascade."""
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
    good_sample: GoodSample | None = None
    """The frames behind the threshold, if it did not come from the training photos' held-out scores."""


class _Header(BaseModel):
    id: str
    descriptor: str
    cell: int | None
    alignment: Alignment | None = None
    classes: Classes
    images: list[Image]
    sources: list[str]
    outcomes: list[Outcome]


def state_path(model: Path) -> Path:
    """The path of a model's state: `cloth.state.npz` for `cloth.onnx`."""
    return model.with_suffix(".state.npz")


def has_state(model: Path) -> bool:
    """Whether a state lies beside `model`."""
    return state_path(model).exists() or _pending_path(model).exists()


def write_model_and_state(model: Path, content: bytes, state: TrainingState) -> None:
    """Replace both. Wherever this is cut short, the model on disk still has its state.

    Two files cannot be renamed in one step. So the new state first takes a name of its own, where `read_state` also
    looks. The model's rename then decides which of the two states counts.
    """
    with atomic_path(model) as model_draft:
        model_draft.write_bytes(content)
        with atomic_path(_pending_path(model)) as state_draft:
            _write_state(state, state_draft)
    _pending_path(model).replace(state_path(model))


def _pending_path(model: Path) -> Path:
    return model.with_suffix(".state.pending.npz")


def _write_state(state: TrainingState, path: Path) -> None:
    """models/README.md lists the arrays."""
    header = _Header(
        id=state.id,
        descriptor=state.descriptor.name,
        cell=state.descriptor.cell,
        alignment=state.descriptor.alignment,
        classes=state.classes,
        images=state.table.images,
        sources=[source.name for source in state.table.features],
        outcomes=state.outcomes,
    )
    arrays: dict[str, Any] = {
        "version": 3 if state.descriptor.second_stage else 2 if state.descriptor.alignment else 1,
        "header": np.frombuffer(header.model_dump_json().encode(), np.uint8),
        "descriptor": np.frombuffer(state.descriptor.content, np.uint8),
        **{name: getattr(state.table, field) for name, field in _TABLE_ARRAYS.items()},
        **{f"features.{source.name}": rows for source, rows in state.table.features.items()},
    }
    if state.descriptor.second_stage:
        arrays["second_stage"] = np.frombuffer(state.descriptor.second_stage, np.uint8)
    for source, (normaliser, ilda) in state.resumption.learnt.items():
        arrays |= _under(f"ilda.{source.name}", ilda.to_arrays()) | _under(f"sphere.{source.name}", vars(normaliser))
    if sample := state.good_sample:
        grids = [window.grid for window in sample.windows]
        arrays |= {"sample.grids": grids, "sample.cells": sample.cells, "sample.scores": sample.scores}
        arrays["sample.threshold"] = sample.threshold
        for source in state.table.features:
            arrays[f"sample.features.{source.name}"] = np.hstack([each.sources[source] for each in sample.windows])[0]
    with path.open("wb") as file:
        np.savez(file, **arrays)


def read_state(model: Path, state_id: str) -> TrainingState:
    """The state beside `model`, which must be the one called `state_id`."""
    with suppress(BeltsightError):
        state = _read_state(_pending_path(model), model, state_id)
        with suppress(OSError):  # in a read-only folder it serves where it is
            _pending_path(model).replace(state_path(model))
        return state
    return _read_state(state_path(model), model, state_id)


def _read_state(path: Path, model: Path, state_id: str) -> TrainingState:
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
    second_stage = arrays["second_stage"].tobytes() if "second_stage" in arrays else None
    descriptor = Descriptor(
        header.descriptor, header.cell, arrays["descriptor"].tobytes(), header.alignment, second_stage
    )
    resumption, sample = Resumption(len(table.images), learnt), _below("sample", arrays)
    good_sample = _parse_sample(sample, header.sources) if sample else None
    return TrainingState(header.id, descriptor, header.classes, table, resumption, header.outcomes, good_sample)


def _parse_sample(arrays: Arrays, sources: list[str]) -> GoodSample:
    grids, windows = arrays["grids"], []
    starts = np.cumsum([0, *grids.prod(axis=1)])
    for number, (rows, columns) in enumerate(grids.tolist()):
        features = {}
        for source in (SOURCES[name] for name in sources):
            start, stop = (number, number + 1) if source.per_window else starts[number : number + 2]
            features[source] = arrays[f"features.{source.name}"][None, start:stop]
        windows.append(Described(features, np.zeros((1, 2), np.int64), (rows, columns)))
    return GoodSample(windows, arrays["cells"], arrays["scores"], float(arrays["threshold"]))


def _under(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def _below(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    return {name.removeprefix(f"{prefix}."): arrays[name] for name in arrays if name.startswith(f"{prefix}.")}
