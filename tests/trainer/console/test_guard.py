import socket

import pytest
from click.testing import CliRunner

from edge_runtime.commands import main
from edge_runtime.config.broker import BrokerConfig
from edge_runtime.errors import BeltsightError
from tests.trainer.console.rig import open_console
from trainer.console.config import ConsoleConfig

TOKEN = "a token for these tests"


@pytest.mark.parametrize(
    ("settings", "cure"),
    [
        ({"host": "0.0.0.0"}, "needs a token"),
        ({"host": "::"}, "needs a token"),
        ({"host": ""}, "needs a token"),
        ({"host": "workstation"}, "needs a token"),
        ({"token": ""}, "at least 16"),
    ],
)
def test_settings_that_would_let_strangers_in_are_refused(tmp_path, settings, cure):
    with pytest.raises(BeltsightError, match=cure):
        ConsoleConfig(BrokerConfig(url="mqtt://127.0.0.1:1"), tmp_path, **settings)


@pytest.mark.parametrize(
    ("option", "cure"), [("--token-file", "openssl rand"), ("--key", "keygen"), ("--models", "Give --models")]
)
def test_a_missing_file_gets_one_message(broker, tmp_path, option, cure):
    arguments = ["console", "--broker", broker.url, "--state-dir", tmp_path, option, tmp_path / "absent"]
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert cure in result.output


def test_a_port_in_use_gets_one_message(broker, tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(BeltsightError, match="another --port"),
        open_console(broker.config, tmp_path, port=taken.getsockname()[1]),
    ):
        pass


def test_requests_that_another_page_could_make_change_and_show_nothing(console):
    foreign = [{"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}]
    for headers in [*foreign, {"Host": "rebound.invalid"}, {"Host": "localhost.rebound.invalid:80"}]:
        assert console.post("rules", json={"limit": 1}, headers=headers).status_code == 403
        assert console.get("events.csv", headers=headers).status_code == 403
    for kind in [{}, {"Content-Type": "text/plain"}]:
        assert console.post("rules", content='{"limit": 1}', headers=kind).status_code == 415
    assert console.post("rules", json={"hole_classes": ["x" * 70_000]}).status_code == 413
    assert console.read("rules")["limit"] == 40
    assert console.post("rules", json={"limit": 1}, headers={"Origin": console.url}).json()["limit"] == 1
    assert "frame-ancestors 'none'" in console.get(console.url).headers["Content-Security-Policy"]


def test_with_a_token_no_record_is_served_without_it(broker, tmp_path):
    with open_console(broker.config, tmp_path, token=TOKEN) as console:
        for path in ("live", "events.csv", "reviewed.zip", "events/1/preview.jpg"):
            assert console.get(path, headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert "not the token" in console.refusal("sign-in", token="ü")
        assert console.get("live", headers={"Authorization": f"Bearer {TOKEN}", "Host": "workstation"}).is_success
        cookie = console.post("sign-in", json={"token": TOKEN}).headers["Set-Cookie"]
        assert "HttpOnly" in cookie
        assert TOKEN not in cookie
        assert console.get("live").is_success
        console.tell("sign-out")
        assert console.get("live").status_code == 401


def test_bad_requests_get_one_message(console):
    for path, cause in [
        ("events?since=yesterday", "since"),
        ("events.csv?clas=hole", "clas"),
        (f"events/{10**30}", "row"),
        ("events/7/frame.png", "no event 7"),
        ("rolls/7", "no roll 7"),
        ("events?roll=7", "no roll 7"),
        ("events.csv?roll=7", "no roll 7"),
        ("events.csv?since=2026-03-02T10:00&until=2026-03-02T09:00", "From before To"),
        ("reviewed.zip", "no reviewed images"),
    ]:
        response = console.get(path)
        assert response.is_client_error
        assert cause in response.json()["error"]
    assert console.read("events", since="0001-01-01T00:00", until="9999-12-31T23:59") == []
    assert "limit" in console.refusal("rules", limit=-1)
    assert "roll's name" in console.refusal("rolls", station="line", command={"action": "start"})
    assert "not a station's name" in console.refusal("rolls", station="#", command={"action": "end"})
    assert "without ;" in console.refusal("events/1/review", action="relabel", label="a;b")
    assert "--models" in console.refusal("teach", model="0" * 16)
