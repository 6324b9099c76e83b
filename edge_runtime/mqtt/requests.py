"""Asking a running station for something, from the workstation."""

import time
from contextlib import suppress

from pydantic import ValidationError

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.errors import BeltsightError
from edge_runtime.events.commands import PixelsPart, PixelsRequest, RollCommand
from edge_runtime.events.messages import RollEvent
from edge_runtime.events.reading import MessageError, parse
from edge_runtime.mqtt.parts import read_part
from edge_runtime.mqtt.subscriber import Subscriber
from edge_runtime.mqtt.topics import station_level, topic

MAX_PNG_BYTES = 128 * 2**20


class NoAnswerError(BeltsightError):
    """A station did not answer in time."""


def command_roll(broker: BrokerConfig, station: str, command: RollCommand, timeout_s: float = 10) -> RollEvent:
    """Start or end a roll, and return the station's event for it. Raises BeltsightError."""
    with Subscriber(broker, [topic(station_level(station), "roll")]) as subscriber:
        subscriber.send(topic(station, "roll", "set"), command.model_dump_json(exclude_none=True))
        for received in subscriber.messages(timeout_s):
            with suppress(MessageError):
                event = parse(received.topic, received.payload)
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
    png = bytearray()
    with Subscriber(broker, [topic(station_level(station), "pixels", event_id)]) as subscriber:
        subscriber.send(topic(station, "pixels", "get"), request.model_dump_json())
        deadline_s = time.monotonic() + timeout_s
        while received := subscriber.receive(deadline_s - time.monotonic()):
            received.acknowledge()
            with suppress(ValidationError):
                header, content = read_part(PixelsPart, received.payload)
                if header.offset == len(png) and header.size <= MAX_PNG_BYTES and (content or not header.size):
                    png += content
                    deadline_s = time.monotonic() + timeout_s
                    if len(png) >= header.size:
                        return bytes(png) or None
    raise NoAnswerError(f"Station {station} did not send the frame within {timeout_s:g} s. Check that it is online.")
