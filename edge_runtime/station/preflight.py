"""All that can be checked before a station starts. `beltsight run --check` stops after this."""

from dataclasses import dataclass
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from edge_runtime.cameras.sources import check_source
from edge_runtime.config.station import StationConfig
from edge_runtime.errors import ModelError
from edge_runtime.model.inspector import Inspector
from edge_runtime.monitoring.prometheus import require_prometheus
from edge_runtime.reject.gate import Gate
from edge_runtime.reject.modbus import ModbusCoils
from edge_runtime.updates.keys import load_public_key
from edge_runtime.updates.models import ModelSlot, run_trial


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
            inspectors[camera.model, camera.threads] = _load(camera.model, camera.threads)
        slots[name] = ModelSlot(inspectors[camera.model, camera.threads], camera.threads)
    gate = None
    if reject := config.reject:
        coils = [reject.coil_for(camera) for camera in config.cameras.values() if camera.gate_distance_mm]
        gate = Gate(reject, ModbusCoils(reject), coils)
    return Equipment(slots, [load_public_key(path) for path in config.updates.public_keys], gate)


def _load(path: Path, threads: int) -> Inspector:
    inspector = Inspector(path, threads)
    try:
        run_trial(inspector, None)  # which also spares the first real frame the model's slow first run
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error
    return inspector
