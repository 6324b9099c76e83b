"""What is signed, and how it travels on beltsight/STATION/model/set."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import BaseModel, NonNegativeInt

from edge_runtime.config.recipes import RecipeName, RecipeNumber
from edge_runtime.mqtt.parts import PartHeader

_PURPOSE = b"beltsight model order 1\n"


Action = Literal["install", "rollback", "shadow", "promote", "drop_shadow"]


class Change(BaseModel, frozen=True, extra="forbid"):
    """What goes with a model, or in place of one."""

    recipe: RecipeName | None = None
    """The one to add or update. With none, the one in use."""
    settings: dict[str, Any] = {}
    """As in a [recipes.NAME] section. Those that are left out stay as they are."""
    number: RecipeNumber | None = None
    choose: bool = False
    """Whether to put the recipe to use as well."""


class Order(Change, frozen=True):
    """An instruction to one station. The model's bytes are tied to it by their size and hash."""

    action: Action
    station: str
    camera: str | None
    serial: NonNegativeInt
    """Higher than in any order before it, so that a recording cannot be played again."""
    size: NonNegativeInt
    sha256: str
    instance: str | None = None
    """Which station is meant, should two have the name. Left out for a station that does not state its own."""


class SignedOrder(PartHeader, frozen=True):
    """The first line of every part, so that a station keeps no byte for a sender that it does not trust."""

    order: str
    """An Order as JSON, kept as the very text that was signed."""
    signature: str

    @classmethod
    def sign(cls, order: Order, key: Ed25519PrivateKey) -> "SignedOrder":
        """Sign an order."""
        text = order.model_dump_json(exclude_defaults=True)
        return cls(order=text, signature=key.sign(_PURPOSE + text.encode()).hex())

    @property
    def request(self) -> str:
        """The name under which the station reports the outcome."""
        return hashlib.sha256(self.signature.encode()).hexdigest()[:16]

    def is_signed_by(self, keys: Iterable[Ed25519PublicKey]) -> bool:
        """Whether any of the keys made the signature."""
        for key in keys:
            with suppress(InvalidSignature, ValueError):
                key.verify(bytes.fromhex(self.signature), _PURPOSE + self.order.encode())
                return True
        return False
