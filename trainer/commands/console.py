"""`beltsight console`."""

import gc
import logging
from pathlib import Path
from typing import Any

import click

from edge_runtime.commands.broker_options import FILE, broker_options, broker_table
from trainer.commands import TrainerCommand


@click.command(cls=TrainerCommand)
@broker_options()
@click.option("--port", type=click.IntRange(0, 65535), default=8470, show_default=True, help="0 takes any free port.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs --token-file.")
@click.option("--token-file", type=FILE, help="A file with the secret that people sign in with.")
@click.option("--state-dir", type=Path, help="For the records.  [default: ~/.local/state/beltsight/.console]")
@click.option("--models", type=Path, multiple=True, help="A model, or a folder of them, to teach.  [default: .]")
@click.option("--key", type=FILE, help="The private key that signs pushes.  [default: beltsight.key]")
@click.option("--pictures-mb", type=click.FloatRange(0), default=2048, show_default=True, help="Limit on pictures.")
@click.option("--photos-mb", type=click.FloatRange(0), default=8192, show_default=True, help="Limit on set-up photos.")
@click.option(
    "--keep-days",
    type=click.IntRange(0, 36500),
    default=90,
    show_default=True,
    help="Then prune events that no roll's report or review needs. 0 keeps all.",
)
@click.option(
    "--keep-objects",
    type=click.IntRange(0, 2**62),
    default=2_000_000,
    show_default=True,
    help="Prune a defective object that has no review once this many events are newer. 0 sets no such limit.",
)
def console(
    port: int,
    host: str,
    token_file: Path | None,
    state_dir: Path | None,
    models: tuple[Path, ...],
    key: Path | None,
    pictures_mb: float,
    photos_mb: float,
    keep_days: int,
    keep_objects: int,
    **broker: Any,
) -> None:
    """Record what stations report, and serve the page on which people set up, watch, grade and teach."""
    from edge_runtime.config.broker import BrokerConfig
    from edge_runtime.monitoring.log import log_to_stderr
    from trainer.console.config import ConsoleConfig, default_state_dir, read_token
    from trainer.console.server import serve, wait_for_signal

    config = ConsoleConfig(
        broker=BrokerConfig.checked(broker_table(broker)),
        state_dir=state_dir or default_state_dir(),
        host=host,
        port=port,
        token=read_token(token_file) if token_file else None,
        models=models or (Path(),),
        key=key,
        pictures_mb=pictures_mb,
        keep_days=keep_days,
        photos_mb=photos_mb,
        keep_objects=keep_objects,
    )
    log_to_stderr(logging.WARNING)  # or each request to a station would log its own connection
    gc.freeze()  # or a long roll's report would wait while the collector looks through all of scikit-learn
    with serve(config) as url:
        click.echo(f"The console is at {url} and keeps its records in {config.state_dir}. Ctrl+C stops it.")
        wait_for_signal()
