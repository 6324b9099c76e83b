"""`beltsight run`."""

import logging
import os
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge_runtime.commands.broker_options import FILE, broker_options, broker_table
from edge_runtime.errors import BeltsightError

if TYPE_CHECKING:
    from edge_runtime.config.station import StationConfig

CAMERA = "camera"


@click.command()
@click.argument("station_file", required=False, type=FILE)
@click.option("--model", type=FILE, help="A model from `beltsight train`. With none, nothing is inspected.")
@click.option("--source", help="A folder, a video, watch:FOLDER, usb:0, rtsp://HOST/PATH or gige://ADDRESS.")
@broker_options(required=False)
@click.option("--station", metavar="NAME", help="The name in topics.  [default: this machine's name]")
@click.option(
    "--state-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where unsent events are kept.  [default: ~/.local/state/beltsight/NAME]",
)
@click.option("--public-key", type=FILE, help="Accept models that were signed for this key from `beltsight keygen`.")
@click.option("--check", is_flag=True, help="Validate the settings, models, keys and timing, and do not start.")
def run(
    station_file: Path | None,
    model: Path | None,
    source: str | None,
    station: str | None,
    state_dir: Path | None,
    public_key: Path | None,
    check: bool,
    **broker: Any,
) -> None:
    """Inspect cameras and publish their defects over MQTT.

    Give a STATION_FILE, or else --source and --broker, with a --model. With a folder or a video as the source, every
    frame is inspected, and the command ends when the broker has every event.
    """
    if station_file and (model or source or station or public_key or any(broker.values())):
        raise click.UsageError("Give either a station file, or --model, --source and --broker.")
    if not station_file and not (source and broker["url"]):
        raise click.UsageError("Give a station file, or --source and --broker, with a --model.")
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # From a thread of its own: the handler may have interrupted the very code that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())

    from edge_runtime.config.station import StationConfig, load_station_file

    if station_file:
        config = load_station_file(station_file)
    else:
        table = {"broker": broker_table(broker), "cameras": {CAMERA: {"model": model, "source": source}}}
        table["updates"] = {"public_keys": [public_key] if public_key else []}
        config = StationConfig.checked(table if station is None else table | {"station": station})
    if state_dir:
        config = config.model_copy(update={"state_dir": state_dir})
    if check:
        from edge_runtime.station.preflight import preflight

        book = preflight(config).book
        click.echo(f"Station {config.station} is ready to run, with {len(config.cameras)} camera(s).")
        for name in config.cameras:
            if not book.configured(config.recipe or "", name):
                click.echo(f"Camera {name} inspects nothing until a model is pushed, or a recipe gives it one.")
    else:
        _run(config, stop)


def _run(config: "StationConfig", stop: threading.Event) -> None:
    from edge_runtime.monitoring.log import log_to_stderr
    from edge_runtime.station.station import run_station
    from edge_runtime.station.workers import HungError

    log_to_stderr(logging.INFO)
    try:
        summary = run_station(config, stop)
    except HungError as error:
        click.echo(f"Error: {error}", err=True)
        os._exit(1)  # a normal exit could wait for the hung threads
    click.echo(
        f"{summary.inspected} frames inspected, {summary.not_inspected} not inspected, {summary.defects} defects."
        + f" {summary.unsent} events wait in the outbox for the next run." * bool(summary.unsent)
    )
    if stop.is_set():
        sys.stdout.flush()
        os._exit(0)  # a thread may still be inside a camera's driver, where a normal exit would hang or abort
    if summary.not_inspected:
        raise BeltsightError(f"{summary.not_inspected} frame(s) could not be inspected. The lines above say why.")
