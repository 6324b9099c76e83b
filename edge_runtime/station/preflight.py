"""All that can be checked before a station starts. `beltsight run --check` stops after this."""

import math
from dataclasses import dataclass
from functools import partial

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from edge_runtime.belt.geometry import Picture
from edge_runtime.cameras.sources import check_source
from edge_runtime.config.station import StationConfig
from edge_runtime.errors import BeltsightError
from edge_runtime.line.inputs import Setup
from edge_runtime.monitoring.prometheus import require_prometheus
from edge_runtime.recipes.book import Outfit, RecipeBook
from edge_runtime.recipes.selector import Selector
from edge_runtime.reject.gate import Gate
from edge_runtime.reject.modbus import ModbusDevice
from edge_runtime.station.timing import check_timing
from edge_runtime.updates.keys import load_public_key
from edge_runtime.updates.register import NO_RECIPE, Version


@dataclass(frozen=True)
class Equipment:
    """What the settings name, loaded but not started."""

    book: RecipeBook
    keys: list[Ed25519PublicKey]
    gate: Gate | None
    selector: Selector | None


def preflight(config: StationConfig) -> Equipment:
    """Load models, keys and secrets. Nothing is written, and no device is contacted. Raises BeltsightError."""
    config.broker.password()
    config.broker.tls()
    if config.monitoring.prometheus_port:
        require_prometheus()
    for camera in config.cameras.values():
        check_source(camera)
    book = RecipeBook(config, partial(_check_outfit, config))
    for recipe in book.names:
        for name in config.cameras:
            try:
                book.configured(recipe, name)
            except BeltsightError as error:
                raise type(error)(f"recipes.{recipe}: {error}") if recipe else error from None
    gate, gated = None, [camera for camera in config.cameras.values() if config.works_gate(camera)]
    is_live = any(camera.kind != "stored" for camera in config.cameras.values())
    if config.reject and (gated or (is_live and config.reject.stop_coil is not None)):
        gate = Gate(config.reject, ModbusDevice(config.reject), map(config.reject.coil_for, gated))
    selector = Selector(config.recipe_register) if config.recipe_register else None
    return Equipment(book, [load_public_key(path) for path in config.updates.public_keys], gate, selector)


def setup_of(config: StationConfig, outfit: Outfit) -> Setup:
    """What the line logic must know of a camera, with the model and the settings that it now has."""
    camera, inspector = outfit.camera, outfit.slot and outfit.slot.inspector
    picture = Picture(camera, _frame_size(outfit), inspector.info.frame.roi if inspector else None)
    reject = config.reject if config.works_gate(camera) else None
    return Setup(camera, picture, reject, has_objects=bool(inspector and inspector.objects))


def _check_outfit(config: StationConfig, name: str, outfit: Outfit) -> None:
    """A pushed model is not refused for its pace, which was measured beside the running one."""
    if outfit.slot is None and outfit.recipe != (config.recipe or NO_RECIPE):
        return
    pace_s = outfit.slot.seconds_per_pixel if outfit.slot and outfit.version == Version() else 0
    check_source(outfit.camera)
    stop_coil = config.reject.stop_coil if config.reject else None
    if stop_coil is None and any(rule.action == "stop" for rule in outfit.camera.rules):
        raise BeltsightError(f'cameras.{name}: a rule with action = "stop" needs stop_coil under [reject].')
    if pixels := math.prod(_frame_size(outfit)):
        check_timing(name, setup_of(config, outfit), pace_s * pixels)
    elif config.works_gate(outfit.camera):
        raise BeltsightError(
            f"cameras.{name}: has no model yet, so the gate cannot be timed without frame_size = [WIDTH, HEIGHT]."
        )


def _frame_size(outfit: Outfit) -> tuple[int, int]:
    if trained_size := outfit.trained_size:
        return outfit.camera.live_frame_size(trained_size) or trained_size
    return outfit.camera.given_frame_size or (0, 0)
