"""`beltsight push`."""

from pathlib import Path
from typing import Any

import click

from edge_runtime.commands.broker_options import FILE, Command, broker_options, broker_table
from edge_runtime.errors import BeltsightError


def update_options(command: Command) -> Command:
    """The options that `push` and `rollback` share."""
    command = click.option("--timeout", "timeout_s", default=60.0, show_default=True, help="Seconds to wait.")(command)
    command = click.option("--key", type=FILE, required=True, help="The private key from `beltsight keygen`.")(command)
    command = click.option("--recipe", metavar="NAME", help="The recipe to change.  [default: the one in use]")(command)
    command = click.option("--camera", metavar="NAME", help="Needed where cameras use different models.")(command)
    command = click.option("--station", metavar="NAME", required=True, help="The station to update.")(command)
    return broker_options()(command)


@click.command()
@click.argument("model", type=FILE, required=False)
@update_options
@click.option("--settings", type=FILE, help="A TOML file with a recipe's settings, such as threshold and rules.")
@click.option("--choose", is_flag=True, help="Put the recipe to use as well.")
@click.option("--shadow", is_flag=True, help="Only judge beside the running model, and reject nothing.")
@click.option("--go-live", is_flag=True, help="Put the model in shadow to use.")
@click.option("--drop-shadow", "drop", is_flag=True, help="Give up the model in shadow.")
def push(
    model: Path | None,
    station: str,
    camera: str | None,
    recipe: str | None,
    key: Path,
    timeout_s: float,
    settings: Path | None,
    choose: bool,
    shadow: bool,
    go_live: bool,
    drop: bool,
    **broker: Any,
) -> None:
    """Sign a model or a recipe, send it to a running station, and wait until the station has it."""
    if bool(model or settings) + go_live + drop != 1 or ((go_live or drop) and (recipe or choose or shadow)):
        raise click.UsageError("Give a MODEL, --settings or both; or else --go-live or --drop-shadow alone.")

    from edge_runtime.config.broker import BrokerConfig
    from edge_runtime.config.station import read_toml
    from edge_runtime.events.lines import printable
    from edge_runtime.updates.push import drop_shadow, promote_shadow, push_model

    config = BrokerConfig.checked(broker_table(broker))
    table = read_toml(settings, "Give --settings the path of a TOML file.") if settings else None
    if settings and not table:
        raise BeltsightError(f"{settings}: has no settings. Check that it was saved.")
    if go_live or drop:
        outcome = (drop_shadow if drop else promote_shadow)(config, station, key, camera=camera, timeout_s=timeout_s)
    else:
        outcome = push_model(
            config,
            station,
            model,
            key,
            camera=camera,
            recipe=recipe,
            settings=table,
            choose=choose,
            shadow=shadow,
            timeout_s=timeout_s,
        )
    click.echo(printable(outcome.message))
