"""Carrying out commands, one at a time and away from the frames' path."""

import logging
from collections.abc import Callable

from pydantic import ValidationError

from edge_runtime.events.commands import PixelsPart, PixelsRequest, RollCommand
from edge_runtime.mqtt.session import BrokerError
from edge_runtime.mqtt.topics import topic
from edge_runtime.mqtt.transfer import Transfer
from edge_runtime.outbox.pixels import PixelStore
from edge_runtime.station.link import Link
from edge_runtime.updates.receiver import UpdateReceiver

log = logging.getLogger(__name__)


class Control:
    """A command that is malformed, or that fails, is logged, and the station goes on."""

    def __init__(
        self,
        station: str,
        link: Link,
        pixels: PixelStore,
        updates: UpdateReceiver,
        change_roll: Callable[[RollCommand], object],
    ) -> None:
        self._station = station
        self._link = link
        self._pixels = pixels
        self._on_roll = change_roll
        self._updates = updates
        self._transfer = Transfer(lambda: link.session)

    def run(self) -> None:
        """Work until None is put on the link's queue of commands."""
        handlers = {"model": self._update_model, "roll": self._change_roll, "pixels": self._send_pixels}
        while received := self._link.commands.get():
            try:
                handlers[received.topic.split("/")[2]](received.payload)
            except ValidationError as error:
                problem = error.errors()[0]
                where = ".".join(map(str, problem["loc"]))[:80] or "payload"
                log.warning("Ignored a command on %s (%s: %s).", received.topic, where, problem["msg"])
            except BrokerError as error:
                log.warning("A command on %s failed. %s", received.topic, error)
            except Exception:
                log.exception("A command on %s failed.", received.topic)

    def _update_model(self, payload: bytes) -> None:
        if self._updates.receive(payload, self._link.namesakes.warning):
            state = self._updates.state()
            self._link.publish(topic(state.station, "model", "state"), state.to_json(), retain=True)

    def _change_roll(self, payload: bytes) -> None:
        self._on_roll(RollCommand.model_validate_json(payload))

    def _send_pixels(self, payload: bytes) -> None:
        event_id = PixelsRequest.model_validate_json(payload).id
        png = self._pixels.png(event_id) or b""
        self._transfer.send(topic(self._station, "pixels", event_id), PixelsPart(size=len(png)), png)
