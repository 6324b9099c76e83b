"""deploy/mosquitto, run by a real Mosquitto. Only its folders and its listener's address are changed."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.events.commands import RollCommand
from edge_runtime.mqtt.requests import RefusedError, choose_recipe, command_roll, fetch_frame, fetch_pixels
from edge_runtime.mqtt.session import BrokerError, DeniedError
from edge_runtime.mqtt.subscriber import Subscriber
from edge_runtime.station.link import COMMAND_TOPICS
from edge_runtime.station.station import run_station
from edge_runtime.updates.keys import generate_keys
from edge_runtime.updates.push import push_model
from tests.support.mosquitto import INSTALL, Collector, Mosquitto
from tests.support.programs import require_program
from tests.support.servers import PATIENCE_S, free_port
from tests.support.spot_model import spot_frame
from tests.support.stations import SPOT, HandFedCamera, command, running, station_config, write_frames, write_model

DEPLOY = Path(__file__).parents[2] / "deploy"
PASSWORD = "hunter2@%"


class Site:
    def __init__(self, folder, client_certificates=False):
        self.folder, self.certs, port = folder, folder / "certs", free_port()
        self.certs.mkdir()
        self.certificate("ca")
        self.certificate("broker", "subjectAltName=DNS:localhost")
        (folder / "password").write_text(PASSWORD)
        (folder / "passwords").write_text(
            "".join(f"{user}:{PASSWORD}\n" for user in ("line", "other", "console", "viewer", "rolls"))
        )
        subprocess.run([require_program("mosquitto_passwd", INSTALL), "-U", folder / "passwords"], check=True)
        shutil.copy(DEPLOY / "mosquitto/acl", folder)
        settings = (
            (DEPLOY / "mosquitto/mosquitto.conf").read_text().replace("listener 8883", f"listener {port} 127.0.0.1")
        )
        settings = settings.replace("/etc/mosquitto", str(folder)).replace("/var/lib/mosquitto", str(folder))
        if client_certificates:
            for key in ("cafile", "require_certificate", "use_identity_as_username"):
                settings = settings.replace(f"#{key}", key)
        self.broker, self.url = Mosquitto(folder, settings=settings, port=port), f"mqtts://localhost:{port}"

    def certificate(self, name, extension="extendedKeyUsage=clientAuth"):
        arguments = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN={name}"
        arguments += f" -keyout {name}.key -out {name}.pem -addext "
        if name == "ca":
            arguments += "keyUsage=keyCertSign"
        else:
            arguments += f"{extension} -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
        openssl = require_program("openssl", "apt-get install openssl")
        subprocess.run([openssl, *arguments.split()], cwd=self.certs, check=True, capture_output=True)
        return {"cert_file": self.certs / f"{name}.pem", "key_file": self.certs / f"{name}.key"}

    def login(self, user, **changes):
        usual = {"url": self.url, "ca_file": self.certs / "ca.pem", "password_file": self.folder / "password"}
        return BrokerConfig(username=user, **usual | changes)


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    with site.broker:
        yield site


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_the_acl_allows_all_that_a_station_and_a_console_do(tmp_path, site, protocol):
    public, camera, console = generate_keys(tmp_path / "k.key"), HandFedCamera(), site.login("console")
    login = site.login("line", protocol=protocol)
    config = station_config(tmp_path, None, broker=login, updates={"public_keys": [public]}, recipes={"a": {}})
    with Collector(console) as everything, Collector(site.login("viewer")) as viewer:
        with running(config, top=camera) as summary:
            viewer.wait_for_status("line", "online")
            command_roll(site.login("rolls"), "line", RollCommand(action="start", roll="A"), timeout_s=60)
            for frame in (spot_frame(SPOT), spot_frame() + 80, spot_frame() * 0):
                camera.show(frame)
            assert fetch_pixels(console, "line", viewer.wait_for("defect")[0]["id"], timeout_s=60)
            assert push_model(
                console, "line", write_model(tmp_path, "new.onnx", label="b"), tmp_path / "k.key"
            ).accepted
            assert fetch_frame(console, "line", "top", timeout_s=60).frame == 2
            for user in (console, site.login("rolls")):
                assert choose_recipe(user, "line", "a", timeout_s=60).recipe == "a"
            with pytest.raises(RefusedError, match="no recipe called 'b'"):
                command_roll(site.login("rolls"), "line", RollCommand(action="start", roll="B", recipe="b"), 60)
            for kind in ("top/sample", "top/gap", "top/status"):
                everything.wait_for(kind)
            viewer.wait_for("gap", reason="black")
        assert summary.result().defects == 1
        assert not [topic for topic, _ in viewer.received if "pixels" in topic or topic.endswith(("set", "sample"))]


@pytest.mark.parametrize(
    ("user", "topic"),
    [
        ("other", "beltsight/line/top/defect"),
        ("line", "beltsight/line/model/set"),
        ("line", "beltsight/line/recipe/set"),
        ("viewer", "beltsight/viewer/top/defect"),
        ("console", "beltsight/line/top/defect"),
        ("rolls", "beltsight/line/pixels/get"),
    ],
)
def test_the_acl_keeps_each_user_to_its_own_topics(site, user, topic):
    with Subscriber(site.login(user), []) as client, pytest.raises(DeniedError):
        client.send(topic, "x")


def test_every_command_goes_from_the_console_to_its_own_station_and_from_no_viewer(site):
    topics = [f"beltsight/line/{levels}" for levels in COMMAND_TOPICS]
    with Subscriber(site.login("line"), topics) as station:
        for topic in topics:
            for user in ("viewer", "other"):
                with Subscriber(site.login(user), []) as client, pytest.raises(DeniedError):
                    client.send(topic, user)
            with Subscriber(site.login("console"), []) as console:
                console.send(topic, "console")
            received = next(station.messages(PATIENCE_S))
            assert (received.topic, received.payload) == (topic, b"console")


def test_the_queue_holds_more_than_mosquittos_default_over_a_restart(tmp_path, site):
    with Collector(site.login("console"), session_name="console"):
        pass
    camera = {"source": write_frames(tmp_path / "frames", "x" * 1100)}
    run_station(station_config(tmp_path, None, camera, broker=site.login("line"), storage={"pixels_mb": 0}))
    site.broker.stop()
    site.broker.start()
    with Collector(site.login("console"), session_name="console") as console:
        assert [event["sequence"] for event in console.wait_for("defect", 1100)] == list(range(1, 1101))


def test_tls_checks_the_brokers_certificate_and_name(site):
    for login in (site.login("line", ca_file=None), site.login("line", url=site.url.replace("localhost", "127.0.0.1"))):
        with pytest.raises(DeniedError, match="certificate is not trusted"), Subscriber(login):
            pass


def test_a_wrong_password_is_named_and_not_shown(tmp_path, site):
    flags = [
        "--broker",
        site.url,
        "--ca-file",
        site.certs / "ca.pem",
        "--username",
        "line",
        "--state-dir",
        tmp_path / "s",
    ]
    flags += ["--model", write_model(tmp_path), "--source", write_frames(tmp_path / "frames", "x"), "--station", "line"]
    for password, status in (("hunter3", 1), (PASSWORD, 0)):
        with command(tmp_path, "run", *flags, env=os.environ | {"BELTSIGHT_BROKER_PASSWORD": password}) as station:
            assert station.process.wait(120) == status
    assert "refused the login" in station.output
    assert "hunter" not in station.output


def test_a_client_certificate_logs_a_station_in(tmp_path):
    site = Site(tmp_path, client_certificates=True)
    anonymous = site.login(None, password_file=None)
    with site.broker:
        with pytest.raises(BrokerError, match="client certificate"), Subscriber(anonymous):
            pass
        login = anonymous.model_copy(update=site.certificate("line"))
        camera = {"source": write_frames(tmp_path / "frames", "x")}
        with Collector(anonymous.model_copy(update=site.certificate("viewer"))) as viewer:
            run_station(station_config(tmp_path, None, camera, broker=login))
            assert viewer.wait_for("defect")[0]["station"] == "line"
