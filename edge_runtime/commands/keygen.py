"""`beltsight keygen`."""

from pathlib import Path

import click

from edge_runtime.commands.broker_options import FILE


@click.command()
@click.argument("key", type=FILE, default="beltsight.key")
def keygen(key: Path) -> None:
    """Make the key pair that signs model updates: KEY, and a .pub file beside it."""
    from edge_runtime.updates.keys import generate_keys

    public = generate_keys(key)
    click.echo(f"{key} signs updates. Keep it secret, on the workstation.")
    click.echo(f'{public} goes to each station. In its file, under [updates], write public_keys = ["{public.name}"]')
