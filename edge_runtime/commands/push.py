"""`beltsight push`."""

from pathlib import Path
from typing import Any

import click

from edge_runtime.commands.broker_options import FILE, Command, broker_options, broker_table


def update_options(command: Command) -> Command:
    """The options that `push` and `rollback` share."""
    command = click.option("--timeout", "timeout_s", default=60.0, show_default=True, help="Seconds to wait.")(command)
    command = click.option("--key", type=FILE, required=True, help="The private key from `beltsight keygen`.")(command)
    command = click.option("--camera", metavar="NAME", help="Needed where cameras use different models.")(command)
    command = click.option("--station", metavar="NAME", required=True, help="The station to update.")(command)
    return broker_options()(command)


@click.command()
@click.argument("model", type=FILE)
@update_options
def push(model: Path, station: str, camera: str | None, key: Path, timeout_s: float, **broker: Any) -> None:
    """Sign a model, send it to a running station, and wait until it is in use."""
    from edge_runtime.config.broker import BrokerConfig
    from edge_runtime.events.lines import printable
    from edge_runtime.updates.push import push_model

    config = BrokerConfig.checked(broker_table(broker))
    click.echo(printable(push_model(config, station, model, key, camera=camera, timeout_s=timeout_s).message))
