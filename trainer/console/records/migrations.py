"""The tables of the console's SQLite file, as the steps that build them. A new file takes every step too.

To change a table, add a step to MIGRATIONS. A released step is never edited, and calls no other module.
"""

import json
import sqlite3
from collections.abc import Callable

_FORMAT_1 = """
-- `labels` and the place are as they stand after reviews and extents; `message` is as it came, less its picture.
CREATE TABLE events (
    row INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, station TEXT NOT NULL, camera TEXT,
    time_ms INTEGER NOT NULL, roll INTEGER, model TEXT, labels TEXT NOT NULL,
    along_mm REAL, across_mm REAL, length_mm REAL, width_mm REAL,
    review TEXT, reviewed_ms INTEGER, frame_digest TEXT, frame_problem TEXT, message TEXT NOT NULL
);
CREATE INDEX events_by_time ON events (kind, time_ms);
CREATE INDEX events_by_station ON events (kind, station, time_ms);
CREATE INDEX events_by_roll ON events (roll, kind, time_ms) WHERE roll IS NOT NULL;
CREATE INDEX events_reviewed ON events (kind, time_ms) WHERE review IS NOT NULL;
CREATE TABLE labels (
    label TEXT, kind TEXT, time_ms INTEGER, row INTEGER, station TEXT NOT NULL, PRIMARY KEY (label, kind, time_ms, row)
) WITHOUT ROWID;
CREATE TABLE classes (label TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE previews (row INTEGER PRIMARY KEY, jpeg BLOB NOT NULL);

CREATE TABLE stations (station TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE states (topic TEXT PRIMARY KEY, message BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE sequences (topic TEXT PRIMARY KEY, last INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE losses (
    row INTEGER PRIMARY KEY, topic TEXT NOT NULL, kind TEXT NOT NULL, station TEXT NOT NULL, first INTEGER NOT NULL,
    last INTEGER NOT NULL, time_ms INTEGER NOT NULL, roll INTEGER, acknowledged INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE unseen_gaps (
    station TEXT, camera TEXT, count INTEGER NOT NULL, frames REAL NOT NULL, from_ms INTEGER NOT NULL,
    until_ms INTEGER NOT NULL, detail TEXT NOT NULL, PRIMARY KEY (station, camera)
) WITHOUT ROWID;

CREATE TABLE rolls (
    row INTEGER PRIMARY KEY, station TEXT NOT NULL, name TEXT NOT NULL, running INTEGER NOT NULL DEFAULT 1,
    started_ms INTEGER, ended_ms INTEGER, width_mm REAL, length_mm REAL, defects INTEGER, gaps INTEGER,
    rules TEXT NOT NULL, grade TEXT
);
CREATE INDEX rolls_by_name ON rolls (station, name);
CREATE INDEX rolls_to_grade ON rolls (running) WHERE grade IS NULL;

-- Each row is a model version that the console made. `root` is the first model of its line of descent.
CREATE TABLE lessons (
    model TEXT PRIMARY KEY, parent TEXT NOT NULL, root TEXT NOT NULL, file TEXT NOT NULL, time_ms INTEGER NOT NULL,
    sent INTEGER NOT NULL DEFAULT 0, result TEXT NOT NULL
);
CREATE TABLE taught (model TEXT, row INTEGER, reviewed_ms INTEGER NOT NULL, PRIMARY KEY (model, row)) WITHOUT ROWID;

CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
"""

_FORMAT_2 = """
-- `left_ms` is when the station was first heard to be in another roll, or in none.
ALTER TABLE rolls ADD COLUMN left_ms INTEGER;
ALTER TABLE rolls ADD COLUMN inspected_width_mm REAL;
ALTER TABLE rolls ADD COLUMN earlier_grade TEXT;
UPDATE rolls SET earlier_grade = grade, grade = NULL;

-- For each roll and kind of event, how many came, and how many the roll's end says were sent. It outlasts pruning.
CREATE TABLE tallies (
    roll INTEGER, kind TEXT, received INTEGER NOT NULL DEFAULT 0, sent INTEGER, PRIMARY KEY (roll, kind)
) WITHOUT ROWID;
INSERT INTO tallies SELECT roll, kind, count(*), NULL FROM events WHERE roll IS NOT NULL GROUP BY roll, kind;
INSERT INTO tallies SELECT row, 'defect', 0, defects FROM rolls WHERE defects IS NOT NULL
    ON CONFLICT (roll, kind) DO UPDATE SET sent = excluded.sent;
INSERT INTO tallies SELECT row, 'gap', 0, gaps FROM rolls WHERE gaps IS NOT NULL
    ON CONFLICT (roll, kind) DO UPDATE SET sent = excluded.sent;
ALTER TABLE rolls DROP COLUMN defects;
ALTER TABLE rolls DROP COLUMN gaps;

-- It holds all that a grade needs, so that grading reads no event's row.
CREATE INDEX standing_defects ON events (roll, labels, along_mm, length_mm, width_mm, kind, review)
    WHERE roll IS NOT NULL AND (review = 'relabelled' OR kind = 'defect' AND review IS NOT 'dismissed');

-- Lost events were sent between `since_ms` and `time_ms`, under any roll of that time.
ALTER TABLE losses ADD COLUMN since_ms INTEGER NOT NULL DEFAULT 0;
UPDATE losses SET since_ms = coalesce((
    SELECT time_ms FROM events e WHERE (e.kind, e.station) = (losses.kind, losses.station)
    AND e.time_ms <= losses.time_ms
    AND losses.topic = 'beltsight/' || e.station || coalesce('/' || e.camera, '') || '/' || e.kind
    AND json_extract(message, '$.sequence') < losses.first ORDER BY time_ms DESC LIMIT 1
), 0);
ALTER TABLE losses DROP COLUMN roll;
ALTER TABLE sequences ADD COLUMN time_ms INTEGER NOT NULL DEFAULT 0;
UPDATE sequences SET time_ms = latest.time_ms FROM (
    SELECT 'beltsight/' || station || coalesce('/' || camera, '') || '/' || kind AS topic, max(time_ms) AS time_ms
    FROM events GROUP BY 1
) AS latest WHERE latest.topic = sequences.topic;

-- `key` is the number key that gives the class in a review.
ALTER TABLE classes ADD COLUMN key INTEGER;
UPDATE classes SET key = (SELECT count(*) FROM classes c WHERE c.label <= classes.label AND c.label != 'unknown')
    WHERE label != 'unknown';
UPDATE classes SET key = NULL WHERE key > 9;

-- By the console's clock, every event up to `last_row` had been stored at `time_ms`.
CREATE TABLE arrivals (last_row INTEGER PRIMARY KEY, time_ms INTEGER NOT NULL);

-- Loose objects, added up. `roll` is 0 outside any, `label` is an object's first or empty, and `unit` is mm or px.
CREATE TABLE objects (
    roll INTEGER, station TEXT, camera TEXT, hour_ms INTEGER, model TEXT, verdict TEXT, label TEXT, unit TEXT,
    count INTEGER NOT NULL, total_size REAL NOT NULL, least_size REAL NOT NULL, most_size REAL NOT NULL,
    PRIMARY KEY (roll, station, camera, hour_ms, model, verdict, label, unit)
) WITHOUT ROWID;
-- The latest ids of each topic, in a ring.
CREATE TABLE object_ids (topic TEXT, slot INTEGER, id TEXT NOT NULL, PRIMARY KEY (topic, slot)) WITHOUT ROWID;
ALTER TABLE rolls ADD COLUMN sought_objects INTEGER NOT NULL DEFAULT 0;

CREATE TABLE throughput (
    station TEXT, camera TEXT, minute_ms INTEGER, model TEXT, seconds REAL NOT NULL, mm REAL NOT NULL,
    objects INTEGER NOT NULL, PRIMARY KEY (station, camera, minute_ms, model)
) WITHOUT ROWID;

-- Set-up. A product's `revision` rises with each change to what training reads. Rows name files, and are never reused.
CREATE TABLE products (row INTEGER PRIMARY KEY AUTOINCREMENT, settings TEXT NOT NULL, revision INTEGER DEFAULT 0);
CREATE TABLE photos (
    row INTEGER PRIMARY KEY AUTOINCREMENT, product INTEGER NOT NULL, empty_belt INTEGER NOT NULL, digest TEXT NOT NULL,
    name TEXT NOT NULL, suffix TEXT NOT NULL, bytes INTEGER NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL,
    sorted INTEGER NOT NULL, UNIQUE (product, empty_belt, digest)
);
-- What a person labels: a whole photo, or the object in `box`. `view` and `marks` belong to its thumbnail.
CREATE TABLE items (
    row INTEGER PRIMARY KEY AUTOINCREMENT, photo INTEGER NOT NULL, box TEXT, label TEXT, score REAL,
    seen INTEGER NOT NULL DEFAULT 0, left_out INTEGER NOT NULL DEFAULT 0, set_aside INTEGER NOT NULL DEFAULT 0,
    view TEXT NOT NULL, marks TEXT NOT NULL
);
CREATE INDEX items_by_photo ON items (photo);
CREATE TABLE thumbnails (item INTEGER PRIMARY KEY, jpeg BLOB NOT NULL);
CREATE TRIGGER item_removed AFTER DELETE ON items BEGIN DELETE FROM thumbnails WHERE item = old.row; END;
CREATE TABLE trained (
    model TEXT PRIMARY KEY, product INTEGER NOT NULL, revision INTEGER NOT NULL, file TEXT NOT NULL,
    time_ms INTEGER NOT NULL, result TEXT NOT NULL, sent INTEGER NOT NULL
);
"""


def _run(db: sqlite3.Connection, script: str) -> None:
    """`executescript` would end the transaction."""
    for statement in script.split(";\n"):
        db.execute(statement)


def _to_format_1(db: sqlite3.Connection) -> None:
    _run(db, _FORMAT_1)


def _to_format_2(db: sqlite3.Connection) -> None:
    _run(db, _FORMAT_2)
    for model, text in db.execute("SELECT model, result FROM lessons").fetchall():
        if "warnings" not in (result := json.loads(text)):
            result["warnings"] = ["An earlier release gave these ticks to any alarm, whatever its name. Teach again."]
            db.execute("UPDATE lessons SET result = ? WHERE model = ?", [json.dumps(result), model])


MIGRATIONS: list[Callable[[sqlite3.Connection], None]] = [_to_format_1, _to_format_2]
"""A file's format version is the number of steps that it has taken. Each step is one transaction."""
