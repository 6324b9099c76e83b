"""Asking a running station for something, from the workstation."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from pydantic import ValidationError

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.errors import BeltsightError
from edge_runtime.events.commands import PixelsPart, PixelsRequest, RollCommand
from edge_runtime.events.messages import RollEvent, new_id
from edge_runtime.events.reading import MessageError, parse
from edge_runtime.events.state import ModelState
from edge_runtime.mqtt.parts import read_part
from edge_runtime.mqtt.subscriber import Subscriber
from edge_runtime.mqtt.topics import station_level, topic

MAX_PNG_BYTES = 128 * 2**20


class NoAnswerError(BeltsightError):
    """A station did not answer in time."""


class RefusedError(BeltsightError):
    """A station will not do what it was asked."""


def choose_recipe(broker: BrokerConfig, station: str, recipe: str, timeout_s: float = 20) -> ModelState:
    """Return the station's state once it judges by `recipe`. Raises RefusedError, or another BeltsightError."""
    request = new_id()
    with Subscriber(broker, [topic(station_level(station), "model", "state")]) as subscriber:
        subscriber.send(topic(station, "recipe", "set"), json.dumps({"recipe": recipe, "request": request}))
        for received in subscriber.messages(timeout_s):
            with suppress(MessageError):
                if state := _answers(parse(received.topic, received.payload), request):
                    return state
    raise NoAnswerError(
        f"Station {station} did not answer within {timeout_s:g} s. Check that it is online, and that the broker's "
        "ACL lets it read recipe/set."
    )


def _answers(news: object, request: str) -> ModelState | None:
    """The news, if it is the station's yes to a request. Raises RefusedError for its no."""
    if not (isinstance(news, ModelState) and news.outcome and news.outcome.request == request):
        return None
    if not news.outcome.accepted:
        raise RefusedError(f"Station {news.station} keeps its recipe. {news.outcome.message}")
    return news


def command_roll(broker: BrokerConfig, station: str, command: RollCommand, timeout_s: float = 10) -> RollEvent:
    """Start or end a roll, and return the station's event for it. Raises BeltsightError."""
    filters = [topic(station_level(station), "roll")]
    if command.recipe is not None:
        command = command.model_copy(update={"request": new_id()})
        filters.append(topic(station, "model", "state"))
    with Subscriber(broker, filters) as subscriber:
        subscriber.send(topic(station, "roll", "set"), command.model_dump_json(exclude_defaults=True))
        for received in subscriber.messages(timeout_s):
            with suppress(MessageError):
                event = parse(received.topic, received.payload)
                _answers(event, command.request)
                if (
                    isinstance(event, RollEvent)
                    and event.action == command.action
                    and command.roll in (None, event.roll)
                ):
                    return event
    raise NoAnswerError(
        f"Station {station} did not {command.action} the roll yet. It is offline, had done so already, or is still "
        "inspecting pictures from before."
    )


def fetch_pixels(broker: BrokerConfig, station: str, event_id: str, timeout_s: float = 10) -> bytes | None:
    """A lossless PNG of the whole frame behind a defect or a sample, as its model saw it.

    None if the station no longer has it. `timeout_s` is the longest wait for each part. Raises BeltsightError.
    """
    try:
        request = PixelsRequest(id=event_id)
    except ValidationError:
        return None
    with Subscriber(broker, [topic(station_level(station), "pixels", event_id)]) as subscriber:
        return _fetch(subscriber, station, request, timeout_s)[1] or None


@dataclass(frozen=True)
class PresentFrame:
    """A camera's whole frame, with all its bits, as a lossless PNG. `frame` and `time` are as in events."""

    png: bytes
    frame: int
    time: datetime


class FrameFetcher:
    """Asks for a camera's present frame again and again, over one connection. For one thread::

    with FrameFetcher(broker, "loom-7", "top") as fetcher:
        present = fetcher.fetch()
    """

    def __init__(self, broker: BrokerConfig, station: str, camera: str) -> None:
        self._station = station_level(station)
        self._request = PixelsRequest(id=new_id(), camera=camera[:128])
        self._subscriber = Subscriber(broker, [topic(station, "pixels", self._request.id)])

    def __enter__(self) -> Self:
        self._subscriber.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._subscriber.__exit__(*exception)

    def fetch(self, after: int | None = None, timeout_s: float = 10) -> PresentFrame | None:
        """The last frame that the camera gave; None if there is none yet, or it is still the one numbered `after`.

        Raises RefusedError for an unknown camera or an unreadable frame, or another BeltsightError.
        """
        request = self._request.model_copy(update={"after": after})
        header, png = _fetch(self._subscriber, self._station, request, timeout_s)
        if header.problem:
            raise RefusedError(header.problem)
        return (
            PresentFrame(png, header.frame, header.time) if png and header.frame is not None and header.time else None
        )


def fetch_frame(broker: BrokerConfig, station: str, camera: str, timeout_s: float = 10) -> PresentFrame | None:
    """As `FrameFetcher.fetch`, for a single frame."""
    with FrameFetcher(broker, station, camera) as fetcher:
        return fetcher.fetch(timeout_s=timeout_s)


def _fetch(subscriber: Subscriber, station: str, request: PixelsRequest, timeout_s: float) -> tuple[PixelsPart, bytes]:
    while late := subscriber.receive(0):  # for an earlier request
        late.acknowledge()
    subscriber.send(topic(station, "pixels", "get"), request.model_dump_json(exclude_none=True))
    png, frame, deadline_s = bytearray(), None, time.monotonic() + timeout_s
    while received := subscriber.receive(deadline_s - time.monotonic()):
        received.acknowledge()
        with suppress(ValidationError):
            header, content = read_part(PixelsPart, received.payload)
            if header.frame != frame:
                png, frame = bytearray(), header.frame
            if header.offset == len(png) and header.size <= MAX_PNG_BYTES and (content or not header.size):
                png += content
                deadline_s = time.monotonic() + timeout_s
                if len(png) >= header.size:
                    return header, bytes(png)
    raise NoAnswerError(f"Station {station} did not send the frame within {timeout_s:g} s. Check that it is online.")
