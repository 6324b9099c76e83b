"""How much product each model has inspected, minute by minute. A rate of false alarms is reckoned against it."""

import sqlite3

from edge_runtime.events.reading import parse
from edge_runtime.events.state import CameraStatus, ModelState
from edge_runtime.mqtt.topics import topic
from trainer.console.records.database import to_ms

MINUTE_MS = 60_000
KEPT_MS = 7 * 24 * 60 * MINUTE_MS


def add_throughput(
    db: sqlite3.Connection,
    station: str,
    camera: str,
    model: str,
    time_ms: int,
    *,
    seconds: float = 0,
    mm: float = 0,
    objects: int = 0,
) -> None:
    """Add to the minute of `time_ms`."""
    db.execute(
        "INSERT INTO throughput VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET"
        " seconds = seconds + excluded.seconds, mm = mm + excluded.mm, objects = objects + excluded.objects",
        [station, camera, time_ms - time_ms % MINUTE_MS, model, seconds, mm, objects],
    )


def follow_camera(db: sqlite3.Connection, status: CameraStatus) -> None:
    """Count what was inspected since the camera's last status. Call it before that one is replaced."""
    before, models = (
        _retained(db, topic(status.station, *each)) for each in [(status.camera, "status"), ("model", "state")]
    )
    model = models.models.get(status.camera) if isinstance(models, ModelState) else None
    if not (model and isinstance(before, CameraStatus) and before.time < status.time):
        return
    time_ms, same_run = to_ms(status.time), status.received >= before.received
    mm = (status.inspected_mm or 0) - same_run * (before.inspected_mm or 0)
    seconds = (status.time - before.time).total_seconds() if same_run and before.state == "ok" else 0
    add_throughput(db, status.station, status.camera, model, time_ms, seconds=seconds, mm=max(mm, 0))
    forget_throughput(db, status.station, status.camera, time_ms - KEPT_MS)


def forget_throughput(db: sqlite3.Connection, station: str, camera: str, until_ms: int) -> None:
    """Delete a camera's minutes, up to and with that of `until_ms`."""
    db.execute(
        "DELETE FROM throughput WHERE (station, camera) = (?, ?) AND minute_ms <= ?", [station, camera, until_ms]
    )


def _retained(db: sqlite3.Connection, name: str) -> object:
    found = db.execute("SELECT message FROM states WHERE topic = ?", [name]).fetchone()
    return found and parse(name, found["message"])
