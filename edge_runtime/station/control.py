"""Carrying out commands, one at a time and away from the frames' path."""

import logging
from collections.abc import Sequence

from pydantic import ValidationError

from edge_runtime.events.commands import PixelsPart, PixelsRequest, RollCommand
from edge_runtime.mqtt.session import BrokerError
from edge_runtime.mqtt.topics import topic
from edge_runtime.mqtt.transfer import Transfer
from edge_runtime.station.camera import Camera
from edge_runtime.station.journal import Outlets
from edge_runtime.station.link import Link
from edge_runtime.station.rolls import change_roll
from edge_runtime.updates.receiver import UpdateReceiver

log = logging.getLogger(__name__)


class Control:
    """A command that is malformed, or that fails, is logged, and the station goes on."""

    def __init__(self, outlets: Outlets, link: Link, cameras: Sequence[Camera], updates: UpdateReceiver) -> None:
        self._outlets = outlets
        self._link = link
        self._cameras = cameras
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
        command = RollCommand.model_validate_json(payload)
        change_roll(command, self._outlets.station, self._cameras, self._outlets.outbox)

    def _send_pixels(self, payload: bytes) -> None:
        event_id = PixelsRequest.model_validate_json(payload).id
        png = self._outlets.pixels.png(event_id) or b""
        self._transfer.send(topic(self._outlets.station, "pixels", event_id), PixelsPart(size=len(png)), png)
