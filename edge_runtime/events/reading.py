"""The subscriber's side: from a topic and a payload to a message, without duplicates, and with losses noticed."""

from collections import OrderedDict, defaultdict, deque
from dataclasses import dataclass

from pydantic import ValidationError

from edge_runtime.errors import BeltsightError
from edge_runtime.events.messages import Defect, Event, Extent, Gap, Message, ObjectEvent, RollEvent, Sample
from edge_runtime.events.state import CameraStatus, ModelState, StationStatus, Stats
from edge_runtime.mqtt.topics import ROOT

MESSAGE_TYPES: dict[str, type[Message]] = {
    "+/defect": Defect,
    "+/extent": Extent,
    "+/gap": Gap,
    "+/object": ObjectEvent,
    "+/sample": Sample,
    "+/status": CameraStatus,
    "roll": RollEvent,
    "stats": Stats,
    "model/state": ModelState,
}
"""By the topic's levels after the station's name."""

REMEMBERED_IDS = 100_000
REMEMBERED_LOSSES = 100


class MessageError(BeltsightError):
    """A payload is not what its topic promises."""


@dataclass(frozen=True)
class Loss:
    """The events numbered `first` to `last` on `topic` never arrived."""

    topic: str
    first: int
    last: int


def parse(topic: str, payload: bytes) -> Message | StationStatus:
    """The message on a station's topic. Raises MessageError."""
    station, _, levels = topic.removeprefix(f"{ROOT}/").partition("/")
    try:
        if levels == "status":
            return StationStatus.model_validate({"station": station, "state": payload.decode(errors="replace")})
        kind = MESSAGE_TYPES.get(levels) or MESSAGE_TYPES.get(f"+/{levels.partition('/')[2]}")
        if kind is None:
            raise MessageError(f"{topic}: is not a topic on which stations publish.")
        message = kind.model_validate_json(payload)
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["loc"] == ("schema",):
            raise MessageError(
                f"{topic}: carries a newer kind of message. Upgrade Beltsight on this machine."
            ) from None
        where = ".".join(map(str, problem["loc"])) or "payload"
        raise MessageError(f"{topic}: carries a malformed message ({where}: {problem['msg']}).") from None
    if message.station != station:  # the broker's ACL vouches for the topic only
        raise MessageError(f"{topic}: carries a message that names another station.")
    return message


class Feed:
    """Turns what a subscriber receives into news."""

    def __init__(self) -> None:
        self._ids: OrderedDict[str, None] = OrderedDict()
        self._sequences: dict[str, int] = {}
        self._losses: dict[str, deque[Loss]] = defaultdict(lambda: deque(maxlen=REMEMBERED_LOSSES))

    def read(self, topic: str, payload: bytes) -> list[Message | StationStatus | Loss]:
        """The message, after a Loss if numbers were skipped; or nothing for a duplicate. Raises MessageError."""
        if not payload:  # someone cleared a retained message
            return []
        message = parse(topic, payload)
        if not isinstance(message, Event):
            return [message]
        if message.id in self._ids:
            self._sequences[topic] = max(message.sequence, self._sequences.get(topic, 0))
            return []
        self._ids[message.id] = None
        if len(self._ids) > REMEMBERED_IDS:
            self._ids.popitem(last=False)
        expected = self._sequences.get(topic, message.sequence - 1) + 1
        losses = self._losses[topic]
        if message.sequence < expected:
            if any(loss.first <= message.sequence <= loss.last for loss in losses):  # it was only late
                return [message]
            losses.clear()  # the station has a new state folder
        self._sequences[topic] = message.sequence
        if message.sequence <= expected:
            return [message]
        losses.append(Loss(topic, expected, message.sequence - 1))
        return [losses[-1], message]
