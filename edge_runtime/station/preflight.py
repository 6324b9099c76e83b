"""All that can be checked before a station starts. `beltsight run --check` stops after this."""

import math
from dataclasses import dataclass
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from edge_runtime.belt.geometry import Picture
from edge_runtime.cameras.sources import check_source
from edge_runtime.config.station import StationConfig
from edge_runtime.errors import ModelError
from edge_runtime.line.camera import Setup
from edge_runtime.model.inspector import Inspector
from edge_runtime.monitoring.prometheus import require_prometheus
from edge_runtime.reject.gate import Gate
from edge_runtime.reject.modbus import ModbusCoils
from edge_runtime.station.timing import check_timing
from edge_runtime.updates.keys import load_public_key
from edge_runtime.updates.models import ModelSlot


@dataclass(frozen=True)
class Equipment:
    """What the settings name, loaded but not started."""

    slots: dict[str, ModelSlot]
    keys: list[Ed25519PublicKey]
    gate: Gate | None


def preflight(config: StationConfig) -> Equipment:
    """Load models, keys and secrets. Nothing is written, and no device is contacted. Raises BeltsightError."""
    config.broker.password()
    config.broker.tls()
    if config.monitoring.prometheus_port:
        require_prometheus()
    inspectors: dict[tuple[Path, int], Inspector] = {}
    slots = {}
    for name, camera in config.cameras.items():
        check_source(camera)
        if (camera.model, camera.threads) not in inspectors:
            inspectors[camera.model, camera.threads] = Inspector(camera.model, camera.threads)
        slot = slots[name] = ModelSlot(inspectors[camera.model, camera.threads], camera)
        try:
            slot.seconds_per_pixel = slot.try_model(slot.inspector)
        except ModelError as error:
            raise ModelError(f"{camera.model}: {error}") from error
        check_timing(name, setup_of(config, slot), slot.seconds_per_pixel * math.prod(_frame_size(slot)))
    gate, gated = None, [camera for camera in config.cameras.values() if config.works_gate(camera)]
    if config.reject and gated:
        gate = Gate(config.reject, ModbusCoils(config.reject), map(config.reject.coil_for, gated))
    return Equipment(slots, [load_public_key(path) for path in config.updates.public_keys], gate)


def setup_of(config: StationConfig, slot: ModelSlot) -> Setup:
    """What the line logic must know of a camera, with the model that it now has."""
    picture = Picture(slot.camera, _frame_size(slot), slot.inspector.info.frame.roi)
    reject = config.reject if config.works_gate(slot.camera) else None
    return Setup(slot.camera, picture, reject, has_objects=bool(slot.inspector.objects))


def _frame_size(slot: ModelSlot) -> tuple[int, int]:
    trained_size = slot.inspector.info.camera_size
    return slot.camera.live_frame_size(trained_size) or trained_size
