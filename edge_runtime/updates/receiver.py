"""The station's side of an update."""

import hashlib
import logging
from collections.abc import Sequence
from datetime import UTC, datetime

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import ValidationError

from edge_runtime.errors import BeltsightError
from edge_runtime.events.state import ModelState, UpdateOutcome
from edge_runtime.model.session import MAX_MODEL_BYTES
from edge_runtime.mqtt.parts import read_part
from edge_runtime.updates.models import ModelStore
from edge_runtime.updates.order import Order, SignedOrder

log = logging.getLogger(__name__)


class UpdateReceiver:
    """Checks each part that arrives on model/set, and carries out an order once its model is whole."""

    def __init__(self, station: str, keys: Sequence[Ed25519PublicKey], store: ModelStore, instance: str) -> None:
        self._instance = instance
        self._station = station
        self._keys = keys
        self._store = store
        self._outcome: UpdateOutcome | None = None
        self._request: str | None = None
        self._content = bytearray()

    @property
    def warnings(self) -> list[str]:
        """About what could not be loaded again at the start."""
        return self._store.warnings

    def state(self) -> ModelState:
        """For the model/state topic."""
        return ModelState(
            station=self._station,
            time=datetime.now(UTC),
            instance=self._instance,
            models={name: slot.inspector.model_id for name, slot in self._store.slots.items()},
            accepts_updates=bool(self._keys),
            serial=self._store.serial,
            outcome=self._outcome,
        )

    def receive(self, payload: bytes, objection: str | None = None) -> bool:
        """Take one part, or refuse it with an `objection`. Returns whether there is a new outcome to publish."""
        try:
            signed, content = read_part(SignedOrder, payload)
        except ValidationError:
            return self._conclude("", False, "The message is not a signed model. Send models with `beltsight push`.")
        if signed.offset and signed.request != self._request:
            return False  # the rest of an order that has had its answer
        try:
            order, cameras = self._check(signed)
            if objection:
                raise BeltsightError(objection)
            if not self._collect(signed, order, content):
                return False
            return self._conclude(signed.request, True, self._carry_out(order, cameras))
        except (BeltsightError, OSError) as error:
            return self._conclude(signed.request, False, str(error))

    def _check(self, signed: SignedOrder) -> tuple[Order, list[str]]:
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
        if order.serial <= self._store.serial:
            raise BeltsightError("The order is a replay: it is no newer than the last one. Push the model again.")
        if order.size > MAX_MODEL_BYTES:
            raise BeltsightError(f"The model is over the limit of {MAX_MODEL_BYTES >> 20} MiB.")
        slots = self._store.slots
        if order.camera is None and len({slot.inspector.model_id for slot in slots.values()}) == 1:
            return order, list(slots)
        if order.camera is None or order.camera not in slots:
            raise BeltsightError(f"Name one of its cameras with --camera: {', '.join(slots)}.")
        return order, [order.camera]

    def _collect(self, signed: SignedOrder, order: Order, content: bytes) -> bool:
        """Whether the model is now whole."""
        if signed.request != self._request:
            self._request, self._content = signed.request, bytearray()
        if signed.offset > len(self._content):
            raise BeltsightError("A part of the model went missing on the way. Push it again.")
        if signed.offset == len(self._content):  # the broker may deliver a part twice
            self._content += content
        return len(self._content) >= order.size

    def _carry_out(self, order: Order, cameras: list[str]) -> str:
        if hashlib.sha256(self._content).hexdigest() != order.sha256:
            raise BeltsightError("The model is not the one that was signed. Push it again.")
        self._store.use_up(order.serial)
        if order.action == "install":
            self._store.install(cameras, bytes(self._content))
        else:
            self._store.roll_back(cameras)
        models = self.state().models
        return " ".join(f"Camera {name} now uses model {models[name]}." for name in cameras)

    def _conclude(self, request: str, accepted: bool, message: str) -> bool:
        if request == self._request:  # a stranger's message must not spoil a transfer in progress
            self._request, self._content = None, bytearray()
        self._outcome = UpdateOutcome(request=request, accepted=accepted, message=message)
        log.log(logging.INFO if accepted else logging.WARNING, "%s%s", "" if accepted else "Update refused: ", message)
        return True
