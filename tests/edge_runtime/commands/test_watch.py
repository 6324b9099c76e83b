import json
import subprocess

from edge_runtime.mqtt.subscriber import Subscriber
from tests.support.programs import BELTSIGHT
from tests.support.servers import free_port, wait_until
from tests.support.stations import command, defect


def test_it_drops_duplicates_reports_losses_and_skips_rubbish(tmp_path, broker):
    first, fourth = defect(sequence=1), defect(sequence=4, labels=["\x1b[2Jhole\nDEFECT"])
    with command(tmp_path, "watch", "--broker", broker.url) as watch, Subscriber(broker.config, []) as sender:
        wait_until(lambda: "Connected" in watch.output)
        for payload in (first.to_json(), first.to_json(), b"\xff{", fourth.to_json()):
            sender.send("beltsight/line/top/defect", payload)
        wait_until(lambda: "hole" in watch.output)
    lines = watch.output.splitlines()[1:]
    assert len(lines) == 4
    assert "line/top  DEFECT spot  score 255.00  frame 7" in lines[0]
    assert "malformed" in lines[1]
    assert "LOST 2 event(s), numbers 2 to 3" in lines[2]
    assert r"DEFECT \x1b[2Jhole\nDEFECT" in lines[3]


def test_json_output_holds_one_stations_defects_and_nothing_else(broker):
    arguments = [*BELTSIGHT, "watch", "--broker", broker.url, "--json", "--station", "line"]
    event = defect(sequence=1).to_json()
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as watch:
        try:
            assert "Connected" in watch.stderr.readline()
            with Subscriber(broker.config, []) as sender:
                sender.send("beltsight/line/status", "lost")
                sender.send("beltsight/other/top/defect", defect(station="other").to_json())
                sender.send("beltsight/line/top/defect", event)
            assert json.loads(watch.stdout.readline()) == json.loads(event)
            assert "station LOST" in watch.stderr.readline()
        finally:
            watch.kill()


def test_an_absent_broker_is_named():
    url = f"mqtt://127.0.0.1:{free_port()}"
    result = subprocess.run([*BELTSIGHT, "watch", "--broker", url], capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert f"{url}: cannot be reached" in result.stderr
