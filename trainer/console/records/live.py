"""How the stations are at present, and what needs a person's attention."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from edge_runtime.errors import BeltsightError
from edge_runtime.events.reading import parse
from edge_runtime.events.state import CameraStatus, ModelState, StationStatus, Stats
from trainer.console.records.database import note, to_ms
from trainer.console.records.feed import Row
from trainer.console.records.labels import class_keys

SILENT_S = 60
"""A broker that was restarted can retain `online` for a station that died meanwhile."""


@dataclass
class StationState:
    """The last of each retained message of one station."""

    status: str = "unknown"
    cameras: dict[str, CameraStatus] = field(default_factory=dict)
    stats: Stats | None = None
    model_state: ModelState | None = None

    @property
    def models(self) -> dict[str, str]:
        """The model of each camera."""
        return self.model_state.models if self.model_state else {}

    @property
    def named_cameras(self) -> list[str]:
        """With or without a model. A camera that was taken out of the station's file still has a retained status."""
        return list(self.model_state.settings or self.models) if self.model_state else []


class Seen(BaseModel, frozen=True):
    """What a person acknowledges: a camera's first `count` gaps or, with no camera, losses up to row `count`."""

    station: str
    camera: str | None = None
    count: Row


def station_states(db: sqlite3.Connection) -> dict[str, StationState]:
    """By the stations' names, in order."""
    states: dict[str, StationState] = defaultdict(StationState)
    for topic, payload in db.execute("SELECT topic, message FROM states"):
        match message := parse(topic, payload):
            case StationStatus():
                states[message.station].status = message.state
            case CameraStatus():
                states[message.station].cameras[message.camera] = message
            case Stats():
                states[message.station].stats = message
            case ModelState():
                states[message.station].model_state = message
    return dict(sorted(states.items()))


def present_states(
    db: sqlite3.Connection, problem: str | None, silence_s: Callable[[str], float]
) -> dict[str, StationState]:
    """As `station_states`, but a station is online only while it is heard.

    `problem` says why the console is not recording. It then knows no station's state.
    """
    states = station_states(db)
    for name, state in states.items():
        if state.status == "online" and (problem or silence_s(name) > SILENT_S):
            state.status = "unknown" if problem else "silent"
    return states


def present_roll(db: sqlite3.Connection, station: str, state: StationState) -> dict[str, Any] | None:
    """The roll that a station is in, by its stats or its last roll event, whichever is newer.

    Its `row` is None if none of its events has come.
    """
    running = dict(db.execute("SELECT name, row FROM rolls WHERE station = ? AND running ORDER BY row", [station]))
    last = "SELECT max(time_ms) FROM events INDEXED BY events_by_station WHERE kind = 'roll' AND station = ?"
    if state.stats and to_ms(state.stats.time) > (db.execute(last, [station]).fetchone()[0] or 0):
        name = state.stats.roll
    else:
        name = next(reversed(running), None)
    return {"row": running.get(name), "name": name} if name else None


def live_view(db: sqlite3.Connection, problem: str | None, silence_s: Callable[[str], float]) -> dict[str, Any]:
    """Stations, alarms, and the names that the page offers. The arguments are those of `present_states`."""
    stations = []
    for name, state in present_states(db, problem, silence_s).items():
        status = state.status
        stations.append(
            {
                "name": name,
                "status": status,
                "roll": present_roll(db, name, state),
                "recipe": state.model_state and state.model_state.recipe,
                "recipes": state.model_state.recipes if state.model_state else [],
                "heard_ms": state.stats and to_ms(state.stats.time),
                "warnings": state.stats.warnings if state.stats and status == "online" else [],
                "cameras": [
                    _camera(state, each, status) for each in state.cameras if each in (state.named_cameras or [each])
                ],
            }
        )
    losses = (
        "SELECT station, total(last - first + 1) AS events, max(row) AS count, max(time_ms) AS time_ms FROM losses"
        " WHERE NOT acknowledged GROUP BY station"
    )
    return {
        "problem": problem,
        "stations": stations,
        "gaps": [dict(gap) for gap in db.execute("SELECT * FROM unseen_gaps")],
        "losses": [dict(loss) for loss in db.execute(losses)],
        "malformed": note(db, "malformed") or {"count": 0},
        "known_stations": [name for (name,) in db.execute("SELECT station FROM stations")],
        "classes": [label for (label,) in db.execute("SELECT label FROM classes")],
        "keys": class_keys(db),
    }


def acknowledge(db: sqlite3.Connection, seen: Seen) -> None:
    """Take an alarm off the page. The records keep its events. Raises BeltsightError if it has grown since."""
    if seen.camera is None:
        db.execute("UPDATE losses SET acknowledged = 1 WHERE station = :station AND row <= :count", dict(seen))
        return
    alarm = "FROM unseen_gaps WHERE (station, camera) = (:station, :camera)"
    if db.execute(f"SELECT 1 {alarm} AND count != :count", dict(seen)).fetchone():
        raise BeltsightError("Another gap has just been added. Read the alarm, and acknowledge it again.")
    db.execute(f"DELETE {alarm}", dict(seen))


def _camera(state: StationState, name: str, station_status: str) -> dict[str, Any]:
    camera, online = state.cameras[name], station_status == "online"
    rates = state.stats.cameras.get(name) if state.stats and online else None
    return camera.model_dump(include={"detail", "inspected", "not_inspected", "not_inspected_mm", "defects"}) | {
        "name": name,
        "state": camera.state if online or camera.state in ("finished", "stopped") else "unknown",
        "model": state.models.get(name),
        "rates": rates and rates.model_dump(),
    }
