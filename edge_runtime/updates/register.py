"""The file that says which models were pushed, and which orders are used up."""

import time
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from edge_runtime.atomic import write_atomically
from edge_runtime.damage import set_aside
from edge_runtime.errors import BeltsightError

FORMAT_VERSION = 1
NAME, COPY_NAME = "models.json", "models.copy.json"
SERIAL_LEAP = 2**45
"""Serials start as Unix times in milliseconds. This is a thousand years of them, beyond any clock's error."""


class History(BaseModel):
    """One camera's model from the station file, and the hashes of the versions pushed since, oldest first."""

    configured: str
    pushed: list[str] = []


class _Version(BaseModel):
    format: int


class Register(_Version):
    """What models.json holds."""

    format: int = FORMAT_VERSION
    serial: int = 0
    cameras: dict[str, History] = {}


def save_register(folder: Path, register: Register) -> None:
    """Write the register, and a copy in case it gets damaged. Raises OSError."""
    content = register.model_dump_json(indent=2).encode()
    write_atomically(folder / NAME, content)
    with suppress(OSError):
        write_atomically(folder / COPY_NAME, content)


def load_register(folder: Path) -> tuple[Register, str | None]:
    """The register, and a warning if it was damaged. Raises BeltsightError for one of a newer release."""
    path, warning = folder / NAME, None
    register, copy = _read(path), _read(folder / COPY_NAME)
    damaged = [each for each, found in ((path, register), (folder / COPY_NAME, copy)) if not found and each.exists()]
    if folder.exists() and not folder.is_dir():
        damaged = [folder]
    if register is None and not damaged:  # it is new, or was deleted to go back to the station file's models
        return Register(serial=copy.serial if copy else 0), None
    if register:
        register.serial = max(register.serial, copy.serial if copy else 0)
    else:
        register = copy or Register()
        # The last serial is not certain, so leap over all that were ever signed. `push` reads the new one.
        register.serial = max(register.serial, time.time_ns() // 10**6) + SERIAL_LEAP
        outcome = "Its copy is used." if copy else "Cameras use the station file's models: push the newer ones again."
        warning = f"{path} was damaged, and is set aside. {outcome} Check the disk."
    if register != copy or damaged:
        with suppress(OSError):
            _replace(folder, register, damaged)
    return register, warning


def _replace(folder: Path, register: Register, damaged: list[Path]) -> None:
    """A damaged file stays until the new serial is on the disk, so that a failure here is noticed at the next start."""
    for path in damaged:
        if path.name != NAME:
            set_aside(path)
    write_atomically(folder / COPY_NAME, register.model_dump_json(indent=2).encode())
    if folder / NAME in damaged:
        set_aside(folder / NAME)
    save_register(folder, register)


def _read(path: Path) -> Register | None:
    try:
        content = path.read_bytes()
        if (version := _Version.model_validate_json(content).format) > FORMAT_VERSION:
            raise BeltsightError(f"{path}: has format {version}, which is newer than this release. Upgrade Beltsight.")
        register = Register.model_validate_json(content)
    except (OSError, ValidationError):
        return None
    return register if register.model_fields_set == set(Register.model_fields) else None
