"""Carrying out commands, one at a time and away from the frames' path."""

import logging
from collections.abc import Callable, Mapping

import cv2
from pydantic import ValidationError

from edge_runtime.cameras.capture import pixels_of, utc_at
from edge_runtime.errors import FrameError
from edge_runtime.events.commands import PixelsPart, PixelsRequest, RecipeCommand, RollCommand
from edge_runtime.frames.files import as_text
from edge_runtime.line.inputs import RollOrder
from edge_runtime.mqtt.session import BrokerError
from edge_runtime.mqtt.topics import topic
from edge_runtime.mqtt.transfer import Transfer
from edge_runtime.outbox.pixels import PixelStore
from edge_runtime.recipes.mount import Mount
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
        mounts: Mapping[str, Mount],
        change_roll: Callable[[RollOrder], object],
    ) -> None:
        self._station = station
        self._link = link
        self._pixels = pixels
        self._on_roll = change_roll
        self._updates = updates
        self._mounts = mounts
        self._transfer = Transfer(lambda: link.session)

    def run(self) -> None:
        """Work until None is put on the link's queue of commands."""
        handlers = {
            "model": self._update_model,
            "recipe": self._choose_recipe,
            "roll": self._change_roll,
            "pixels": self._send_pixels,
        }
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

    def choose_number(self, number: int) -> None:
        """Take what the PLC's register holds. It is called on the thread that reads it."""
        if self._updates.choose_number(number):
            self._publish_state()

    def _update_model(self, payload: bytes) -> None:
        if self._updates.receive(payload, self._link.namesakes.warning):
            self._publish_state()

    def _choose_recipe(self, payload: bytes) -> None:
        try:
            command = RecipeCommand.model_validate_json(payload)
        except ValidationError:
            self._updates.refuse_choice("", 'The command is malformed. Send {"recipe": "NAME"}.')
        else:
            self._updates.choose(command.recipe, command.request)
        self._publish_state()

    def _change_roll(self, payload: bytes) -> None:
        command, before = RollCommand.model_validate_json(payload), self._updates.recipe
        if command.recipe is None or self._updates.choose(command.recipe, command.request):
            in_use = self._updates.recipe
            replaced = None if in_use == before else before or ""
            self._on_roll(RollOrder(command.model_copy(update={"recipe": in_use}), replaced))
        if command.recipe is not None:
            self._publish_state()

    def _publish_state(self) -> None:
        self._link.publish(topic(self._station, "model", "state"), self._updates.state().to_json(), retain=True)

    def _send_pixels(self, payload: bytes) -> None:
        request = PixelsRequest.model_validate_json(payload)
        if request.camera is None:
            png = self._pixels.png(request.id) or b""
            header = PixelsPart(size=len(png))
        else:
            header, png = self._present_frame(request.camera, request.after)
        self._transfer.send(topic(self._station, "pixels", request.id), header, png)

    def _present_frame(self, camera: str, after: int | None) -> tuple[PixelsPart, bytes]:
        if camera not in self._mounts:
            problem = f"Station {self._station} has no such camera. It has: {', '.join(self._mounts)}."
            return PixelsPart(size=0, problem=problem), b""
        latest = self._mounts[camera].latest
        if latest is None or latest[0] == after:
            return PixelsPart(size=0), b""
        number, capture = latest
        try:
            png = cv2.imencode(".png", pixels_of(capture))[1].tobytes()
        except FrameError as error:
            return PixelsPart(size=0, frame=number, problem=as_text(str(error))), b""
        return PixelsPart(size=len(png), frame=number, time=utc_at(capture.captured_s)), png
