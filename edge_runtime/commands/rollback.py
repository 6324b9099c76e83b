"""`beltsight rollback`."""

from pathlib import Path
from typing import Any

import click

from edge_runtime.commands.broker_options import broker_table
from edge_runtime.commands.push import update_options


@click.command()
@update_options
def rollback(station: str, camera: str | None, recipe: str | None, key: Path, timeout_s: float, **broker: Any) -> None:
    """Make a station go back to the model that it used before the last push."""
    from edge_runtime.config.broker import BrokerConfig
    from edge_runtime.events.lines import printable
    from edge_runtime.updates.push import roll_back

    config = BrokerConfig.checked(broker_table(broker))
    click.echo(printable(roll_back(config, station, key, camera=camera, recipe=recipe, timeout_s=timeout_s).message))
