import json
from pathlib import Path

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge_runtime.events.lines import Narrator, describe
from edge_runtime.events.reading import MESSAGE_TYPES, Feed, Loss, MessageError, parse
from edge_runtime.events.schema import json_schema
from edge_runtime.events.state import OutboxStats, Stats
from edge_runtime.station.station import run_station
from tests.support.stations import defect, station_config, write_frames

TOPIC = "beltsight/line/top/defect"
SCHEMA = json.loads((Path(__file__).parents[3] / "docs/events.schema.json").read_text())


def test_the_published_schema_is_the_generated_one():
    assert json_schema() == SCHEMA, "run: python -m edge_runtime.events.schema > docs/events.schema.json"


def test_what_a_station_sends_fits_the_schema(tmp_path, broker, collector):
    camera = {"source": write_frames(tmp_path / "frames", "x?"), "mm_per_pixel": 1}
    run_station(station_config(tmp_path, broker.url, camera))
    collector.wait_for_status("line", "stopped")
    for levels in ("+/defect", "+/gap", "+/status", "stats", "model/state"):
        message = collector.all(levels.replace("+", "top"))[-1]
        jsonschema.validate(message, SCHEMA | {"$ref": f"#/$defs/{MESSAGE_TYPES[levels].__name__}"})
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(collector.all("gap")[0], SCHEMA)


def test_a_new_outbox_is_neither_a_loss_nor_a_duplicate():
    feed = Feed()
    news = [feed.read(TOPIC, defect(sequence=number).to_json().encode()) for number in (7, 8, 1, 2, 4)]
    assert [len(each) for each in news] == [1, 1, 1, 1, 2]
    assert news[-1][0] == Loss(TOPIC, 3, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"schema": 2}, "newer kind of message"), ({"station": "other"}, "another station"), ({"score": "x"}, "score")],
)
def test_a_wrong_message_is_named(change, message):
    with pytest.raises(MessageError, match=message):
        parse(TOPIC, json.dumps(json.loads(defect().to_json()) | change).encode())


VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text() | st.datetimes().map(lambda time: f"{time.isoformat()}Z"),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)


@settings(deadline=None, database=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(st.sampled_from(sorted(SCHEMA["$defs"]["Defect"]["properties"])), VALUES, max_size=2))
def test_any_payload_gives_one_printable_line_or_a_message_error(change):
    try:
        line = describe(parse(TOPIC, json.dumps(json.loads(defect().to_json()) | change).encode()))
    except MessageError as error:
        line = str(error)
    assert line.isprintable()


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00"])
def test_a_time_that_cannot_be_shown_is_malformed(time):
    with pytest.raises(MessageError, match="time"):
        parse(TOPIC, json.dumps(json.loads(defect().to_json()) | {"time": time}).encode())


def test_repeated_state_is_narrated_once():
    narrator = Narrator()
    lines = [narrator.line(parse("beltsight/line/status", word)) for word in (b"online", b"online", b"lost")]
    assert [line and line[10:] for line in lines] == ["line  station online", None, "line  station LOST"]


def test_a_late_event_does_not_look_like_a_second_loss():
    feed = Feed()
    news = [feed.read(TOPIC, defect(sequence=number).to_json().encode()) for number in (1, 3, 4, 2, 5)]
    assert [len(each) for each in news] == [1, 2, 1, 1, 1]


def test_stats_that_take_turns_are_two_stations_but_a_successor_is_not():
    narrator, outbox = Narrator(), OutboxStats(depth=0, bytes=0, events_lost=0, pictures_dropped=0, disk_full=False)
    usual = {"station": "line", "time": defect().time, "cameras": {}, "outbox": outbox, "warnings": []}
    lines = [narrator.line(Stats(instance=instance, **usual)) for instance in "aabbaba"]
    assert [bool(line) for line in lines] == [False] * 4 + [True, True, False]
    assert "WARNING Two stations" in lines[4]
