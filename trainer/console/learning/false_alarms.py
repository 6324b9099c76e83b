"""A running model's false alarms in the plant's own unit, from reviews; and the threshold that would hold a rate."""

import math
import sqlite3
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from scipy.stats import poisson

from trainer.console.records.throughput import MINUTE_MS
from trainer.workflows.line_rate import DOUBT, PlantRate, Unit, run_needed

Outcome = Literal["real", "false", "open"]

MAX_EVENTS = 20_000
STEPS = 10
"""Thresholds are multiples of one over this."""
SHOWN = 12
SAMPLED_SHARE = 0.1
"""A station sends only the highest near miss of each interval. So few of the intervals seldom hide a second one."""


class Scored(NamedTuple):
    """An alarm or a near miss, and what its review says."""

    score: float
    is_alarm: bool
    outcome: Outcome
    row: int


@dataclass(frozen=True)
class Run:
    """What one model saw on one camera. `events` has the highest score first."""

    since_ms: int
    amounts: dict[Unit, float]
    events: list[Scored]

    def alarms(self) -> dict[Outcome, int]:
        """How the real alarms were reviewed."""
        outcomes: tuple[Outcome, ...] = ("real", "false", "open")
        return {outcome: sum(e.is_alarm and e.outcome == outcome for e in self.events) for outcome in outcomes}

    def steps(self) -> list[dict[str, float]]:
        """How many events of each outcome lie above any threshold under `score`, and not above `score` itself."""
        counts: dict[float, dict[str, float]] = defaultdict(lambda: {"real": 0, "false": 0, "open": 0})
        for event in self.events:
            counts[_next_step(event.score)][event.outcome] += 1
        return [each | {"score": score} for score, each in counts.items()]


def read_run(db: sqlite3.Connection, station: str, camera: str, model: str) -> Run:
    """The last week or, if that has over MAX_EVENTS alarms or near misses, as many whole minutes as have fewer."""
    values: dict[str, Any] = {"station": station, "camera": camera, "model": model, "limit": MAX_EVENTS}
    own = "(station, camera, model) = (:station, :camera, :model)"
    since_ms = db.execute(f"SELECT min(minute_ms) FROM throughput WHERE {own}", values).fetchone()[0]
    if since_ms is None:
        return Run(0, {}, [])
    found = []
    for kind in ("defect", "sample"):
        latest = db.execute(
            "SELECT row, kind, review, time_ms, json_extract(message, '$.score') AS score FROM events"
            f" INDEXED BY events_by_station WHERE kind = :kind AND {own} AND time_ms >= :since_ms"
            " AND json_extract(message, '$.shadow') IS NULL ORDER BY time_ms DESC LIMIT :limit",
            values | {"kind": kind, "since_ms": since_ms},
        ).fetchall()
        if len(latest) == MAX_EVENTS:
            since_ms = (latest[-1]["time_ms"] // MINUTE_MS + 1) * MINUTE_MS
        found += latest
    seconds, mm, objects = db.execute(
        f"SELECT total(seconds), total(mm), total(objects) FROM throughput WHERE {own} AND minute_ms >= :since_ms",
        values | {"since_ms": since_ms},
    ).fetchone()
    amounts: dict[Unit, float] = {"1000objects": objects / 1000, "100m": mm / 100_000, "hour": seconds / 3600}
    events = [
        Scored(event["score"], event["kind"] == "defect", _outcome(event["review"]), event["row"])
        for event in found
        if event["time_ms"] >= since_ms
    ]
    return Run(since_ms, {unit: each for unit, each in amounts.items() if each}, sorted(events, reverse=True))


def advise(run: Run, rate: PlantRate, threshold: float, samples_per_minute: float) -> dict[str, Any]:
    """What it takes to hold `rate`. Only the highest scores are known, so they are counted, and no tail is fitted.

    `needed` is the least run, in the rate's unit. `ask` has the rows of the events that need a yes or a no. Once the
    run is long enough and there are none, `threshold` is the lowest that the run shows to be enough.
    """
    needed, amount = run_needed(rate), run.amounts.get(rate.unit, 0)
    near_misses = [event.score for event in run.events if not event.is_alarm]
    trusted = near_misses[: int(SAMPLED_SHARE * samples_per_minute * 60 * run.amounts.get("hour", 0))]
    lowest = min([threshold, *trusted])
    # A run at just that rate would nearly always have had this many false alarms, or more.
    rank = max(1, int(poisson.ppf(DOUBT, rate.count * amount)))
    doubtful = [event for event in run.events if event.outcome != "real" and event.score >= lowest][:rank]
    ask = [event.row for event in doubtful if event.outcome == "open"]
    enough = _next_step(doubtful[-1].score) if len(doubtful) == rank else lowest
    return {"needed": needed, "ask": ask[:SHOWN], "threshold": enough if amount >= needed and not ask else None}


def _next_step(score: float) -> float:
    return math.ceil(score * STEPS) / STEPS


def _outcome(review: str | None) -> Outcome:
    return "open" if review is None else "false" if review == "dismissed" else "real"
