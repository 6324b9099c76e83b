"""The workstation's side of an update."""

import hashlib
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from edge_runtime.config.broker import BrokerConfig
from edge_runtime.config.recipes import Settings
from edge_runtime.errors import BeltsightError
from edge_runtime.events.reading import MessageError, parse
from edge_runtime.events.state import ModelState, StationStatus, UpdateOutcome
from edge_runtime.model.inspector import Inspector
from edge_runtime.model.session import read_model
from edge_runtime.mqtt.subscriber import Subscriber
from edge_runtime.mqtt.topics import station_level, topic
from edge_runtime.updates.keys import load_private_key
from edge_runtime.updates.order import Action, Change, Order, SignedOrder

FIND_STATION_S = 5


class UpdateError(BeltsightError):
    """A station was not reached, or refused an update."""


def push_model(
    broker: BrokerConfig,
    station: str,
    model: Path | None,
    key: Path,
    *,
    camera: str | None = None,
    recipe: str | None = None,
    settings: Mapping[str, Any] | None = None,
    choose: bool = False,
    shadow: bool = False,
    timeout_s: float = 60,
) -> UpdateOutcome:
    """Sign `model` with the private `key`, and return once the station has it. Raises BeltsightError.

    It goes into `recipe`, which is added if it is new, or else into the one in use. `settings` are plain values as in
    a [recipes.NAME] section, such as `threshold`, `region`, `mm_per_pixel`, `rules` and `number`; with no `model`,
    only they change. A recipe that is not in use is put to use if `choose` says so, or if the station has no model.
    With `shadow`, all this is only tried beside the running model, until `promote_shadow` or `drop_shadow`.
    """
    table = dict(settings or {})
    number = table.pop("number", None)
    change = _change(recipe=recipe, number=number, choose=choose, settings=Settings.checked(table).given)
    if model:
        Inspector(model)
    content = read_model(model) if model else b""
    return _send(broker, station, camera, "shadow" if shadow else "install", key, timeout_s, change, content)


def roll_back(
    broker: BrokerConfig,
    station: str,
    key: Path,
    *,
    camera: str | None = None,
    recipe: str | None = None,
    timeout_s: float = 60,
) -> UpdateOutcome:
    """Return once the station has undone the last push to `recipe`, or to the one in use. Raises BeltsightError."""
    return _send(broker, station, camera, "rollback", key, timeout_s, _change(recipe=recipe))


def promote_shadow(
    broker: BrokerConfig, station: str, key: Path, *, camera: str | None = None, timeout_s: float = 60
) -> UpdateOutcome:
    """Return once the model in shadow inspects, with its recipe. `roll_back` undoes it. Raises BeltsightError."""
    return _send(broker, station, camera, "promote", key, timeout_s, Change())


def drop_shadow(
    broker: BrokerConfig, station: str, key: Path, *, camera: str | None = None, timeout_s: float = 60
) -> UpdateOutcome:
    """Return once the station has given up the model in shadow. Raises BeltsightError."""
    return _send(broker, station, camera, "drop_shadow", key, timeout_s, Change())


def _change(**fields: Any) -> Change:
    try:
        return Change(**fields)
    except ValidationError as error:
        problem = error.errors()[0]
        raise UpdateError(f"{problem['loc'][0]}: {problem['msg'].removeprefix('Value error, ')}.") from None


def _send(
    broker: BrokerConfig,
    station: str,
    camera: str | None,
    action: Action,
    key_path: Path,
    timeout_s: float,
    change: Change,
    content: bytes = b"",
) -> UpdateOutcome:
    key = load_private_key(key_path)
    filters = [topic(station_level(station), "status"), topic(station, "model", "state")]
    with Subscriber(broker, filters) as subscriber:
        state = _find_station(subscriber, station, min(timeout_s, FIND_STATION_S))
        order = Order(
            action=action,
            station=station,
            camera=camera,
            serial=max(time.time_ns() // 10**6, state.serial + 1),  # another workstation's clock may be ahead
            size=len(content),
            sha256=hashlib.sha256(content).hexdigest(),
            instance=state.instance,
            **dict(change),
        )
        signed = SignedOrder.sign(order, key)
        subscriber.send_in_parts(topic(station, "model", "set"), signed, content)
        other_answer = ""
        for news in _news(subscriber, timeout_s):
            if isinstance(news, ModelState) and news.outcome and news.outcome.request == signed.request:
                if news.instance != state.instance:
                    other_answer = " Another station with the same name answered. Give each its own name."
                elif news.outcome.accepted:
                    return news.outcome.model_copy(update={"message": news.outcome.message + other_answer})
                else:
                    raise UpdateError(f"Station {station} keeps its model: {news.outcome.message}")
    raise UpdateError(
        f"Station {station} did not answer within {timeout_s:g} s. See {filters[1]} for the model that it uses, "
        f"and check that the broker's ACL lets it read model/set.{other_answer}"
    )


def _find_station(subscriber: Subscriber, station: str, timeout_s: float) -> ModelState:
    status, state = None, None
    for news in _news(subscriber, timeout_s):
        if isinstance(news, StationStatus):
            status = news.state
        else:
            state = news
        if status == "online" and state:
            if not state.accepts_updates:
                raise UpdateError(f"Station {station} accepts no models. Give it your .pub file, under [updates].")
            return state
    raise UpdateError(f"Station {station} is {status or 'not known to this broker'}. Check its name, and start it.")


def _news(subscriber: Subscriber, timeout_s: float) -> Iterator[ModelState | StationStatus]:
    for received in subscriber.messages(timeout_s):
        with suppress(MessageError):
            if isinstance(news := parse(received.topic, received.payload), ModelState | StationStatus):
                yield news
