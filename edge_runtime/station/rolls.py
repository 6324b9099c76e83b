"""Rolls and batches."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from edge_runtime.events.commands import RollCommand
from edge_runtime.events.messages import RollEvent, new_id
from edge_runtime.mqtt.topics import topic
from edge_runtime.outbox.store import Outbox
from edge_runtime.station.camera import Camera

NOTE = "roll"

log = logging.getLogger(__name__)


def running_roll(outbox: Outbox) -> str | None:
    """The roll that was started and has not ended, in this run or an earlier one."""
    return (outbox.note(NOTE) or {}).get("roll")


def change_roll(command: RollCommand, station: str, cameras: Sequence[Camera], outbox: Outbox) -> None:
    """Carry out a command. One that comes twice, or ends a roll that is not running, changes nothing."""
    old = outbox.note(NOTE)
    running = running_roll(outbox)
    new = command.model_dump(include={"roll", "width_mm"}) if command.action == "start" else None
    if (command.roll == running) if new else (running is None or command.roll not in (None, running)):
        log.warning(
            "Did not %s roll %s: the running roll is %s.", command.action, command.roll or "", running or "none"
        )
        return
    tallies = [camera.recorder.change_roll(command.roll if new else None) for camera in cameras]

    def event(action: Any, roll: dict[str, Any], **totals: Any) -> tuple[str, RollEvent]:
        log.info("Roll %s %sed.", roll["roll"], action)
        fields = {"station": station, "time": datetime.now(UTC), "id": new_id(), "action": action, "roll": roll["roll"]}
        return topic(station, "roll"), RollEvent(
            width_mm=roll["width_mm"] or _seen_width_mm(cameras), **fields, **totals
        )

    events = []
    if old:
        lengths = [round(tally.length_mm, 2) for tally in tallies if tally.length_mm is not None]
        defects, gaps = sum(tally.defects for tally in tallies), sum(tally.gaps for tally in tallies)
        events.append(event("end", old, length_mm=max(lengths, default=None), defects=defects, gaps=gaps))
    if new:
        events.append(event("start", new))
    outbox.add(events, {NOTE: new})


def _seen_width_mm(cameras: Sequence[Camera]) -> float | None:
    views = [camera.recorder.view for camera in cameras if camera.config.mm_per_pixel]
    return round(max(view.far for view in views) - min(view.near for view in views), 2) if views else None
