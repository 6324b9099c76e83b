"""How the stations are at present, and what needs a person's attention."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from edge_runtime.events.reading import parse
from edge_runtime.events.state import CameraStatus, ModelState, StationStatus, Stats
from trainer.console.records.database import note
from trainer.console.records.feed import Row

SILENT_S = 60
"""A broker that was restarted can retain `online` for a station that died meanwhile."""


@dataclass
class StationState:
    """The last of each retained message of one station."""

    status: str = "unknown"
    cameras: dict[str, CameraStatus] = field(default_factory=dict)
    stats: Stats | None = None
    models: dict[str, str] = field(default_factory=dict)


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
                states[message.station].models = message.models
    return dict(sorted(states.items()))


def live_view(db: sqlite3.Connection, problem: str | None, silence_s: Callable[[str], float]) -> dict[str, Any]:
    """`problem` says why the console is not recording. It then knows no station's state."""
    running = "SELECT station, row, name FROM rolls WHERE running AND grade IS NULL ORDER BY row"
    rolls = {roll["station"]: {"row": roll["row"], "name": roll["name"]} for roll in db.execute(running)}
    stations = []
    for name, state in station_states(db).items():
        status = state.status
        if status == "online" and (problem or silence_s(name) > SILENT_S):
            status = "unknown" if problem else "silent"
        named = state.stats.roll if state.stats else None
        stations.append(
            {
                "name": name,
                "status": status,
                "roll": rolls.get(name) or _unrecorded_roll(db, name, named),
                "warnings": state.stats.warnings if state.stats and status == "online" else [],
                # A camera that was taken out of the station's file leaves its retained status behind.
                "cameras": [_camera(state, each, status) for each in state.cameras if each in (state.models or [each])],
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
    }


def acknowledge(db: sqlite3.Connection, seen: Seen) -> None:
    """Take an alarm off the page, unless it has grown since the person saw it. The records keep its events."""
    if seen.camera is None:
        db.execute("UPDATE losses SET acknowledged = 1 WHERE station = :station AND row <= :count", dict(seen))
    else:
        db.execute("DELETE FROM unseen_gaps WHERE (station, camera, count) = (:station, :camera, :count)", dict(seen))


def _unrecorded_roll(db: sqlite3.Connection, station: str, name: str | None) -> dict[str, Any] | None:
    """A roll that began before the console's first start, and has had no event since."""
    known = db.execute("SELECT 1 FROM rolls WHERE station = ? AND name = ?", [station, name]).fetchone()
    return {"row": None, "name": name} if name and not known else None


def _camera(state: StationState, name: str, station_status: str) -> dict[str, Any]:
    camera, online = state.cameras[name], station_status == "online"
    rates = state.stats.cameras.get(name) if state.stats and online else None
    return camera.model_dump(include={"detail", "inspected", "not_inspected", "defects"}) | {
        "name": name,
        "state": camera.state if online or camera.state in ("finished", "stopped") else "unknown",
        "model": state.models.get(name),
        "rates": rates and rates.model_dump(),
    }
