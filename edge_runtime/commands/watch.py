"""`beltsight watch`."""

import json
import logging
from contextlib import suppress
from typing import Any

import click

from edge_runtime.commands.broker_options import broker_options, broker_table


@click.command()
@broker_options()
@click.option("--station", metavar="NAME", help="Show this station only.")
@click.option("--json", "as_json", is_flag=True, help="Print each defect as a line of JSON, and the rest on stderr.")
def watch(station: str | None, as_json: bool, **broker: Any) -> None:
    """Print defects as stations publish them, counts of loose objects, and whatever was not inspected or was lost."""
    from edge_runtime.config.broker import BrokerConfig
    from edge_runtime.events.lines import Narrator
    from edge_runtime.events.messages import Defect
    from edge_runtime.events.reading import Feed, MessageError
    from edge_runtime.events.state import Stats
    from edge_runtime.monitoring.log import log_to_stderr
    from edge_runtime.mqtt.subscriber import ALERT_FILTERS, Subscriber
    from edge_runtime.mqtt.topics import station_level

    log_to_stderr(logging.INFO)
    filters = [each.replace("+", station_level(station), 1) for each in ALERT_FILTERS] if station else ALERT_FILTERS
    feed, narrator = Feed(), Narrator()
    with suppress(KeyboardInterrupt), Subscriber(BrokerConfig.checked(broker_table(broker)), filters) as subscriber:
        for received in subscriber.messages():
            try:
                for news in feed.read(received.topic, received.payload):
                    if as_json and isinstance(news, Defect):
                        click.echo(json.dumps(json.loads(received.payload)))
                    elif line := narrator.line(news):
                        click.echo(line, err=as_json)
                    for line in narrator.counts(news) if isinstance(news, Stats) else ():
                        click.echo(line, err=as_json)
            except MessageError as error:
                logging.getLogger(__name__).warning("%s Skipped.", error)
