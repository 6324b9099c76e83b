"""The options by which every command reaches the broker."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

PASSWORD_ENV = "BELTSIGHT_BROKER_PASSWORD"
FILE = click.Path(dir_okay=False, path_type=Path)

Command = TypeVar("Command", bound=Callable[..., Any])


def broker_options(*, required: bool = True) -> Callable[[Command], Command]:
    """Add --broker and its login options. The command collects them as `**broker`, for `broker_table`."""
    options = [
        click.option(
            "--broker", "url", required=required, metavar="URL", help="mqtt://HOST:PORT, or mqtts:// for TLS."
        ),
        click.option("--username", help=f"The broker's user. The password is read from ${PASSWORD_ENV}."),
        click.option("--password-file", type=FILE, help="Read the password from this file instead."),
        click.option("--ca-file", type=FILE, help="The CA that signed the broker's certificate."),
        click.option("--cert-file", type=FILE, help="A client certificate."),
        click.option("--key-file", type=FILE, help="The client certificate's key."),
    ]

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def broker_table(options: dict[str, Any]) -> dict[str, Any]:
    """The options as a [broker] section, for `BrokerConfig.checked`."""
    table = {key: value for key, value in options.items() if value is not None}
    has_user = "username" in table or "@" in table.get("url", "")
    if has_user and "password_file" not in table and PASSWORD_ENV in os.environ:
        table["password_env"] = PASSWORD_ENV
    return table
