"""The station's side of an update."""

import hashlib
import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import ValidationError

from edge_runtime.config.recipes import CAMERA_KEYS
from edge_runtime.errors import BeltsightError
from edge_runtime.events.state import ModelState, UpdateOutcome
from edge_runtime.model.session import MAX_MODEL_BYTES
from edge_runtime.mqtt.parts import read_part
from edge_runtime.recipes.book import Outfit
from edge_runtime.updates.order import Order, SignedOrder
from edge_runtime.updates.store import ModelStore

PLC = "plc"
"""The `request` in the outcome of a choice by register."""

log = logging.getLogger(__name__)


class UpdateReceiver:
    """Checks each part that arrives on model/set, and carries out an order once its model is whole.

    It also takes the choice of a recipe, which needs no signature. Any thread may call it.
    """

    def __init__(self, station: str, keys: Sequence[Ed25519PublicKey], store: ModelStore, instance: str) -> None:
        self._instance = instance
        self._station = station
        self._keys = keys
        self._store = store
        self._outcome: UpdateOutcome | None = None
        self._request: str | None = None
        self._content = bytearray()
        self._refusal: str | None = None
        self._refused_number: int | None = None
        self._lock = threading.Lock()

    @property
    def warnings(self) -> list[str]:
        """About what could not be loaded again at the start, and a recipe that was asked for in vain."""
        return [*self._store.warnings, *filter(None, [self._refusal])]

    @property
    def recipe(self) -> str | None:
        """The one in use."""
        return self._store.recipe or None

    def state(self) -> ModelState:
        """For the model/state topic."""
        store = self._store
        outfits = {name: mount.outfit for name, mount in store.mounts.items()}
        return ModelState(
            station=self._station,
            time=datetime.now(UTC),
            instance=self._instance,
            models={name: outfit.model_id for name, outfit in outfits.items() if outfit.model_id},
            settings={name: _settings(outfit) for name, outfit in outfits.items()},
            shadows={name: outfit.model_id for name, outfit in store.shadows.items() if outfit.model_id},
            recipe=self.recipe,
            recipes=store.recipes,
            numbers=store.numbers,
            accepts_updates=bool(self._keys),
            serial=store.register.serial,
            outcome=self._outcome,
        )

    def choose(self, recipe: str, request: str = "") -> bool:
        """Put a recipe to use. Returns whether that worked. Either way there is a new outcome to publish."""
        with self._lock:
            try:
                self._store.choose(recipe)
            except (BeltsightError, OSError) as error:
                self.refuse_choice(request, str(error))
                return False
            self._refusal = None
            return self._conclude(request, True, f"Recipe {recipe} is in use.")

    def choose_number(self, number: int) -> bool:
        """Take what a PLC's register holds. Only a change counts, and 0 is no choice. Returns as `receive`."""
        if number == self._store.register.plc_number or number == self._refused_number:
            return False
        recipe = next((name for name, each in self._store.numbers.items() if each == number), None)
        if number and not recipe:
            self.refuse_choice(PLC, f"The PLC asks for recipe number {number}, and no recipe has that number.")
        is_done = not number or bool(recipe and self.choose(recipe, PLC))
        with self._lock, suppress(OSError):
            self._refused_number = None if is_done else number
            self._store.note(plc_number=number if is_done else 0)
        return bool(number)

    def receive(self, payload: bytes, objection: str | None = None) -> bool:
        """Take one part, or refuse it with an `objection`. Returns whether there is a new outcome to publish."""
        try:
            signed, content = read_part(SignedOrder, payload)
        except ValidationError:
            return self._conclude("", False, "The message is not a signed model. Send models with `beltsight push`.")
        if signed.offset and signed.request != self._request:
            return False  # the rest of an order that has had its answer
        try:
            order = self._check(signed)
            if objection:
                raise BeltsightError(objection)
            if not self._collect(signed, order, content):
                return False
            with self._lock:
                return self._conclude(signed.request, True, self._carry_out(order))
        except (BeltsightError, OSError) as error:
            return self._conclude(signed.request, False, str(error))

    def _check(self, signed: SignedOrder) -> Order:
        if not self._keys:
            raise BeltsightError("This station has no public key, so it accepts no models. Add one under [updates].")
        if not signed.is_signed_by(self._keys):
            raise BeltsightError("The signature is not from a key that this station trusts. Check the key.")
        try:
            order = Order.model_validate_json(signed.order)
        except ValidationError:
            raise BeltsightError("The order is from a newer release. Upgrade Beltsight on the station.") from None
        if order.station != self._station:
            raise BeltsightError(f"The order was signed for station {order.station}.")
        if order.instance not in (None, self._instance):
            raise BeltsightError("The order was signed for another station with the same name. Give each its own.")
        if order.serial <= self._store.register.serial:
            raise BeltsightError("The order is a replay: it is no newer than the last one. Push the model again.")
        if order.size > MAX_MODEL_BYTES:
            raise BeltsightError(f"The model is over the limit of {MAX_MODEL_BYTES >> 20} MiB.")
        self._cameras_of(order)
        return order

    def _cameras_of(self, order: Order) -> list[str]:
        store = self._store
        is_one_model = len({store.model_of(order.recipe or store.recipe, name) for name in store.mounts}) == 1
        if order.camera is None and (is_one_model or not (order.size or order.action == "rollback")):
            return list(store.mounts)
        if order.camera is None or order.camera not in store.mounts:
            raise BeltsightError(f"Name one of its cameras with --camera: {', '.join(store.mounts)}.")
        return [order.camera]

    def _collect(self, signed: SignedOrder, order: Order, content: bytes) -> bool:
        """Whether the model is now whole."""
        if signed.request != self._request:
            self._request, self._content = signed.request, bytearray()
        if signed.offset > len(self._content):
            raise BeltsightError("A part of the model went missing on the way. Push it again.")
        if signed.offset == len(self._content):  # the broker may deliver a part twice
            self._content += content
        return len(self._content) >= order.size

    def _carry_out(self, order: Order) -> str:
        if hashlib.sha256(self._content).hexdigest() != order.sha256:
            raise BeltsightError("The model is not the one that was signed. Push it again.")
        store, cameras, before = self._store, self._cameras_of(order), self._store.recipe
        recipe = order.recipe or before
        store.note(serial=order.serial)  # before acting, so that not even a crash lets an order run twice
        self._refused_number = None  # the recipe that the PLC waits for may be this one
        match order.action:
            case "install":
                store.install(cameras, order, bytes(self._content))
            case "rollback":
                store.roll_back(cameras, recipe)
            case "promote":
                cameras = store.end_shadow(order.camera, promote=True)
            case "shadow":
                store.install_shadow(cameras, order, bytes(self._content))
                shadows = store.shadows
                return " ".join(f"Camera {name} has model {shadows[name].model_id} in shadow." for name in cameras)
            case "drop_shadow":
                cameras = store.end_shadow(order.camera, promote=False)
                return " ".join(f"Camera {name} has dropped its shadow." for name in cameras)
        if store.recipe == before != recipe:
            fate = "is stored, and is not in use" if recipe in store.recipes else "is removed"
            return f"Recipe {recipe} {fate}."
        uses = [_use(name, store.mounts[name].outfit) for name in cameras]
        return " ".join([f"Recipe {store.recipe} is in use."] * bool(store.recipe) + uses)

    def refuse_choice(self, request: str, reason: str) -> None:
        """Make it the outcome, and a warning until a choice succeeds."""
        self._refusal = f"A change of recipe was refused. {reason}"
        self._conclude(request, False, reason)

    def _conclude(self, request: str, accepted: bool, message: str) -> bool:
        if request == self._request:  # a stranger's message must not spoil a transfer in progress
            self._request, self._content = None, bytearray()
        self._outcome = UpdateOutcome(request=request, accepted=accepted, message=message)
        log.log(logging.INFO if accepted else logging.WARNING, "%s%s", "" if accepted else "Update refused: ", message)
        return True


def _use(name: str, outfit: Outfit) -> str:
    if outfit.slot is None:
        return f"Camera {name} now has no model."
    threshold = f", with threshold {outfit.slot.inspector.info.threshold:.4g}" * bool(outfit.recipe)
    return f"Camera {name} now uses model {outfit.model_id}{threshold}."


def _settings(outfit: Outfit) -> dict[str, Any]:
    settings = outfit.camera.model_dump(mode="json", include=set(CAMERA_KEYS), exclude_defaults=True)
    if outfit.slot and (info := outfit.slot.inspector.info).good_class:
        settings["threshold"] = info.threshold
    if outfit.slot and (region := outfit.slot.inspector.info.frame.roi):
        settings["region"] = list(region)
    return settings
