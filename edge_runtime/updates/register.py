"""The file that says which models were pushed, and which orders are used up."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationError

from edge_runtime.atomic import write_atomically
from edge_runtime.damage import set_aside
from edge_runtime.errors import BeltsightError

FORMAT_VERSION = 2
"""Format 1 had no recipes, and a version was only a model's hash."""
NO_RECIPE = ""
"""The name for the cameras as the station file has them."""
NAME, COPY_NAME = "models.json", "models.copy.json"
SERIAL_LEAP = 2**45
"""Serials start as Unix times in milliseconds. This is a thousand years of them, beyond any clock's error."""


class Version(BaseModel, frozen=True):
    """What pushes have laid over the station file, for one camera in one recipe."""

    model: str | None = None
    """Its SHA-256."""
    settings: dict[str, Any] = {}
    chosen_after: str | None = None
    """The recipe that was in use before, if the push also chose its own."""


class History(BaseModel):
    """One camera's model from the station file, and the versions pushed since, oldest first."""

    configured: str
    pushed: list[Annotated[Version, BeforeValidator(lambda old: {"model": old} if isinstance(old, str) else old)]] = []


class Shadow(BaseModel, frozen=True):
    """A version for `recipe` that is on trial while the recipe `beside` is in use."""

    recipe: str
    beside: str
    version: Version


class _Format(BaseModel):
    format: int


class Register(_Format):
    """What models.json holds."""

    format: int = FORMAT_VERSION
    serial: int = 0
    cameras: dict[str, History] = {}
    """With no recipe."""
    recipes: dict[str, dict[str, History]] = {}
    recipe: str | None = None
    """The last one chosen."""
    numbers: dict[str, int] = {}
    plc_number: int = 0
    """What the PLC's register held when it was last acted on."""
    shadows: dict[str, Shadow] = {}

    def histories(self, recipe: str) -> dict[str, History]:
        """A recipe's, by camera, to be changed in place."""
        return self.cameras if recipe == NO_RECIPE else self.recipes.setdefault(recipe, {})

    def version(self, recipe: str, camera: str) -> Version:
        """The newest."""
        history = (self.cameras if recipe == NO_RECIPE else self.recipes.get(recipe, {})).get(camera)
        return history.pushed[-1] if history and history.pushed else Version()

    @property
    def models(self) -> set[str | None]:
        """The hashes of all that may be needed again."""
        histories = [history for own in (self.cameras, *self.recipes.values()) for history in own.values()]
        shadows = {shadow.version.model for shadow in self.shadows.values()}
        return shadows | {version.model for history in histories for version in history.pushed}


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
        if (version := _Format.model_validate_json(content).format) > FORMAT_VERSION:
            raise BeltsightError(f"{path}: has format {version}, which is newer than this release. Upgrade Beltsight.")
        register = Register.model_validate_json(content)
        register.format = FORMAT_VERSION
    except (OSError, ValidationError):
        return None
    return register if register.model_fields_set >= {"format", "serial", "cameras"} else None
