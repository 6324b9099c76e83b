import os

import pytest

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.config.station import load_station_file
from edge_runtime.errors import BeltsightError
from edge_runtime.updates.keys import generate_keys, load_private_key, load_public_key
from tests.support.cloth import beltsight

CLEAN = """station = "Webstuhl Ö 7"
[broker]
url = "mqtt://127.0.0.1"
[cameras.top]
source = 'watch:drop/top'
model = 'models/fabric.onnx'
"""


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "station.toml").write_bytes(text.encode(encoding))
    return load_station_file(tmp_path / "station.toml")


def test_paths_are_relative_to_the_file(tmp_path):
    config = load(tmp_path, CLEAN)
    assert config.cameras["top"].model == tmp_path / "models/fabric.onnx"
    assert config.cameras["top"].source == f"watch:{tmp_path / 'drop/top'}"
    assert config.broker.address == ("127.0.0.1", 1883)


def test_a_file_from_notepad_gives_the_same_station(tmp_path):
    notepad = CLEAN.replace("\n", "\r\n").replace("models/", ".\\models\\").replace("drop/", "drop\\")
    assert load(tmp_path, notepad, "utf-8-sig") == load(tmp_path, CLEAN)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(tmp_path, encoding):
    with pytest.raises(BeltsightError, match=r"station.toml: is not UTF-8.*Save As"):
        load(tmp_path, CLEAN, encoding)


def test_the_suffix_that_notepad_adds_is_named(tmp_path):
    (tmp_path / "station.toml.txt").write_text(CLEAN)
    with pytest.raises(BeltsightError, match=r"saved it as station\.toml\.txt"):
        load_station_file(tmp_path / "station.toml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("'models/fabric.onnx'", r'"models\fabric.onnx"', "cameras.top.model: a backslash between double quotes"),
        ("'models/fabric.onnx'", r'"C:\Users\m.onnx"', "line 6.*backslash"),
        pytest.param(
            "'models/fabric.onnx'",
            r"'C:\models\m.onnx'",
            "cameras.top.model: is a Windows path",
            marks=pytest.mark.skipif(os.name == "nt", reason="it is a local path there"),
        ),
        ("model =", "mm_per_pixle = 1\nmodel =", "cameras.top: unknown key 'mm_per_pixle'. Did you mean mm_per_pixel"),
        ("model =", "mm_per_pixel = 0,25\nmodel =", "line 6.*decimal point"),
        ("[broker]", "colour = 1\n[broker]", "unknown key 'colour'"),
        ("model =", "speed_m_per_min = -3\nmodel =", "speed_m_per_min: .*greater than 0"),
        ("model =", "speed_m_per_min = nan\nmodel =", "speed_m_per_min: .*finite"),
        ("model =", "gate_distance_mm = 3\nmm_per_pixel = 1\nspeed_m_per_min = 3\nmodel =", r"needs a \[reject\]"),
        ("[broker]", "[reject]\nhost = 'plc'\n[broker]", "needs gate_distance_mm"),
        ("[cameras.top]", "ca_file = 'ca.pem'\n[cameras.top]", "not encrypted"),
        ("cameras.top", "cameras.model", "cameras.model: .*another name"),
        ("cameras.top", 'cameras."a/b"', "cameras.a/b: a name needs"),
        *[("Webstuhl Ö 7", name, "station: a name needs") for name in ["a/b", "+", "#", "..", "$SYS", "", r"a\nb"]],
    ],
)
def test_a_mistake_is_named_with_its_key(tmp_path, old, new, message):
    with pytest.raises(BeltsightError, match=f"station.toml: .*{message}"):
        load(tmp_path, CLEAN.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[cameras.top]", "password = 'hunter2'\n[cameras.top]"),
        ("mqtt://127.0.0.1", "http://me:hunter2@127.0.0.1"),
        ("mqtt://127.0.0.1", "me:hunter2@127.0.0.1"),
        ("watch:drop/top", "rtps://me:hunter2@camera/1"),
        ("watch:drop/top", "rtsp:/me:hunter2@camera/1"),
    ],
)
def test_an_error_never_repeats_a_password(tmp_path, old, new):
    with pytest.raises(BeltsightError) as error:
        load(tmp_path, CLEAN.replace(old, new))
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(("written", "meant"), [("p@ss/w#rd", "p@ss/w#rd"), ("p%40ss", "p@ss"), ("100%", "100%")])
def test_a_password_in_a_url_is_kept_apart(tmp_path, written, meant):
    camera = load(tmp_path, CLEAN.replace("watch:drop/top", f"rtsp://me:{written}@camera:554/a?key=1")).cameras["top"]
    assert (camera.username, camera.password(), camera.public_source) == ("me", meant, "rtsp://camera:554")
    assert written not in repr(camera) + camera.model_dump_json()


def test_passwords_come_from_the_environment_or_a_file(tmp_path, monkeypatch):
    (tmp_path / "secret").write_bytes("pä%ss\r\n".encode("utf-8-sig"))
    assert BrokerConfig(url="mqtt://h", username="u", password_file=tmp_path / "secret").password() == "pä%ss"
    broker = BrokerConfig(url="mqtt://h", username="u", password_env="LINE_PASSWORD")
    with pytest.raises(BeltsightError, match="LINE_PASSWORD is not set"):
        broker.password()
    monkeypatch.setenv("LINE_PASSWORD", "x")
    assert broker.password() == "x"


@pytest.mark.parametrize("ending", ["", "\n", " \r\n", "\r\n  \r\n"])
def test_what_an_editor_adds_after_a_password_is_no_part_of_it(tmp_path, ending):
    (tmp_path / "secret").write_bytes(f"pä ss{ending}".encode())
    assert BrokerConfig(url="mqtt://h", username="u", password_file=tmp_path / "secret").password() == "pä ss"


def test_keys_and_passwords_are_read_as_notepad_saves_them_or_the_cause_is_named(tmp_path):
    private, secret = tmp_path / "mill.key", tmp_path / "secret"
    public = generate_keys(private)
    secret.write_text("pä ss\n", "utf-8")
    readers = {
        public: lambda: load_public_key(public).public_bytes_raw(),
        private: lambda: load_private_key(private).private_bytes_raw(),
        secret: BrokerConfig(url="mqtt://h", username="u", password_file=secret).password,
    }
    for path, read in readers.items():
        text, clean = path.read_text("utf-8"), read()
        path.write_text(text, "utf-8-sig", newline="\r\n")
        assert read() == clean
        path.write_text(text, "utf-16")
        with pytest.raises(BeltsightError, match=f"{path.name}: is not UTF-8"):
            read()
        path.rename(f"{path}.txt")
        with pytest.raises(BeltsightError, match=f"Notepad saved it as {path.name}.txt"):
            read()


def test_an_empty_file_of_settings_is_not_pushed(tmp_path):
    (tmp_path / "denim.toml").touch()
    options = ["--broker", "mqtt://127.0.0.1:1", "--station", "line", "--key", tmp_path / "mill.key"]
    result = beltsight("push", "--settings", tmp_path / "denim.toml", *options)
    assert (result.exit_code, "denim.toml: has no settings" in result.output) == (1, True)
