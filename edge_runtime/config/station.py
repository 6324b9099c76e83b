"""The whole station file."""

import os
import socket
import tomllib
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.config.camera import CameraConfig
from edge_runtime.config.modbus import Address, ModbusConfig, Port
from edge_runtime.config.recipes import RecipeConfig, RecipeName, RecipeRegisterConfig, Settings
from edge_runtime.config.section import LocalPath, Section
from edge_runtime.config.text import read_text
from edge_runtime.errors import BeltsightError
from edge_runtime.mqtt.topics import check_camera_name, check_name

MAX_VALVES = 256
GATE_PULSE_MS, VALVE_PULSE_MS = 100, 10


class RejectConfig(ModbusConfig):
    """The Modbus TCP device that works the reject gate, or a bank of valves."""

    coil: Address = 0
    valves: int = Field(1, ge=1, le=MAX_VALVES)
    valve_pitch_mm: float | None = None
    first_valve_mm: float | None = None
    pulse_ms: PositiveFloat | None = None
    tolerance_ms: PositiveFloat = 30
    not_inspected: bool = True
    while_stopped: bool = True
    replay: bool = False
    heartbeat_coil: Address | None = None
    stop_coil: Address | None = None

    def coil_for(self, camera: CameraConfig) -> int:
        """The camera's own coil, or else the common one. For a bank of valves, it is the first."""
        return self.coil if camera.coil is None else camera.coil

    @property
    def pulse_s(self) -> float:
        """The shortest time for which a coil is on."""
        return (self.pulse_ms or (GATE_PULSE_MS if self.valves == 1 else VALVE_PULSE_MS)) / 1000


class UpdatesConfig(Section):
    """Who may replace the models. With no key, nobody."""

    public_keys: tuple[LocalPath, ...] = ()


class StorageConfig(Section):
    """Limits on the state folder, in MiB."""

    outbox_mb: float = Field(512, ge=0.25)
    pixels_mb: float = Field(512, ge=0)


class MonitoringConfig(Section):
    """How the station reports on itself."""

    interval_s: float = Field(5, ge=0.1)
    prometheus_port: Port | None = None
    prometheus_host: str = "127.0.0.1"


class StationConfig(Section):
    """Everything that `run_station` needs. docs/station.md explains each key."""

    station: Annotated[str, AfterValidator(check_name)] = Field(default_factory=socket.gethostname)
    state_dir: LocalPath | None = None
    broker: BrokerConfig
    cameras: dict[Annotated[str, AfterValidator(check_camera_name)], CameraConfig] = Field(min_length=1)
    recipe: RecipeName | None = None
    recipes: dict[RecipeName, RecipeConfig] = Field(default_factory=dict)
    recipe_register: RecipeRegisterConfig | None = None
    reject: RejectConfig | None = None
    updates: UpdatesConfig = UpdatesConfig()
    storage: StorageConfig = StorageConfig()
    monitoring: MonitoringConfig = MonitoringConfig()

    @model_validator(mode="after")
    def _check_gate(self) -> Self:
        timed = [name for name, camera in self.cameras.items() if camera.gate_distance_mm]
        if self.reject and not timed and self.reject.stop_coil is None:
            raise ValueError("[reject] needs gate_distance_mm on each camera that is to work the gate")
        if timed and not self.reject:
            raise ValueError(f"cameras.{timed[0]}.gate_distance_mm needs a [reject] section")
        if self.reject and self.reject.stop_coil is not None and self.reject.stop_coil == self.reject.heartbeat_coil:
            raise ValueError("reject.heartbeat_coil would stop the line. Give it a coil of its own")
        if self.reject and timed:
            _check_coils(self.reject, sorted(self.reject.coil_for(self.cameras[name]) for name in timed))
        return self

    @model_validator(mode="after")
    def _check_recipes(self) -> Self:
        if self.recipe is not None and self.recipe not in self.recipes:
            raise ValueError(f"recipe names no [recipes.NAME] section. There are: {', '.join(self.recipes) or 'none'}")
        numbers = [recipe.number for recipe in self.recipes.values() if recipe.number]
        for name, recipe in self.recipes.items():
            if numbers.count(recipe.number or 0) > 1:
                raise ValueError(f"recipes.{name}.number: another recipe has it too. Give each its own")
            if strange := recipe.cameras.keys() - self.cameras.keys():
                raise ValueError(f"recipes.{name}.cameras.{min(strange)}: the cameras are {', '.join(self.cameras)}")
            for camera, config in self.cameras.items():
                try:
                    Settings.checked(recipe.settings_for(camera)).applied_to(config)
                except BeltsightError as error:
                    raise ValueError(f"recipes.{name}, for camera {camera}: {error}") from None
        return self

    def works_gate(self, camera: CameraConfig) -> bool:
        """Whether a camera switches a real coil. A folder or a video does so only if `reject.replay` asks for it."""
        return bool(self.reject and camera.gate_distance_mm and (camera.kind != "stored" or self.reject.replay))

    @property
    def state_path(self) -> Path:
        """`state_dir`, or else a folder of this station's own under the service's or the user's state folder."""
        if self.state_dir:
            return self.state_dir
        if service_folder := os.environ.get("STATE_DIRECTORY"):
            return Path(service_folder, self.station)
        return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "beltsight", self.station)


def _check_coils(reject: RejectConfig, firsts: list[int]) -> None:
    """`firsts` has the coil of each camera that works the gate, in order."""
    if any(reject.heartbeat_coil in range(first, first + reject.valves) for first in firsts):
        raise ValueError("reject.heartbeat_coil would work the gate. Give it a coil of its own")
    if any(reject.stop_coil in range(first, first + reject.valves) for first in firsts):
        raise ValueError("reject.stop_coil would work the gate. Give it a coil of its own")
    if firsts[-1] + reject.valves > 2**16 or any(0 < two - one < reject.valves for one, two in pairwise(firsts)):
        raise ValueError(f"each bank of valves needs {reject.valves} coils of its own, below 65536")
    is_placed = reject.valve_pitch_mm and reject.first_valve_mm is not None
    if reject.valves > 1 and len(set(firsts)) < len(firsts) and not is_placed:
        raise ValueError("cameras that share a bank of valves need reject.valve_pitch_mm and reject.first_valve_mm")


def load_station_file(path: Path) -> StationConfig:
    """Read and validate a station file. Raises BeltsightError."""
    table = read_toml(path, "Give the path of a station file. To run a model, give --model.")
    return StationConfig.checked(table, path)


def read_toml(path: Path, cure: str) -> dict[str, Any]:
    """The table in a file of settings. Raises BeltsightError."""
    try:
        return tomllib.loads(read_text(path, cure))
    except tomllib.TOMLDecodeError as error:
        raise BeltsightError(
            f"{path}: is not valid TOML: {error}. Put text between straight quotes, write numbers with a decimal "
            "point, use only ordinary spaces, and write paths with / in place of a backslash."
        ) from None
