"""Changing the model that stations run: a push, or a rollback."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from edge_runtime.errors import BeltsightError
from edge_runtime.events.messages import new_id
from edge_runtime.events.state import UpdateOutcome
from edge_runtime.mqtt.requests import NoAnswerError, fetch_pixels
from edge_runtime.updates.keys import load_private_key
from edge_runtime.updates.push import push_model, roll_back
from trainer.console.config import ConsoleConfig
from trainer.console.learning.versions import latest_version
from trainer.console.records.database import Database, now_ms
from trainer.console.records.listener import Listener
from trainer.console.records.live import StationState
from trainer.progress import ProgressBar

DEFAULT_KEY = Path("beltsight.key")
PROBE_S = 5

Answer = dict[str, Any]
"""What became of an order: `station`, `accepted` and `message`, with `time_ms`, and the `request` if it was taken."""
Targets = dict[str, list[str]]
"""Stations, and their cameras."""


def users_of(states: Mapping[str, StationState]) -> dict[str, Targets]:
    """For each model, the stations and cameras that have it."""
    users: dict[str, Targets] = defaultdict(lambda: defaultdict(list))
    for station, state in states.items():
        for camera, model in state.models.items():
            users[model][station].append(camera)
    return users


class Deployer:
    """`folder` has the models that the console taught. `stations` limits an order, and None means all that it fits."""

    def __init__(self, config: ConsoleConfig, database: Database, listener: Listener, folder: Path) -> None:
        self._config = config
        self._database = database
        self._listener = listener
        self._folder = folder
        self._latest: tuple[str, list[Answer]] = ("", [])

    def push(self, parent: str, model: str, stations: Collection[str] | None, progress: ProgressBar) -> list[Answer]:
        """Send the version `model` to the cameras that run `parent`. Raises BeltsightError."""
        key, targets = self._key(), self._targets(parent, stations)
        with self._database.writing() as db:
            version = latest_version(db, parent)
            if version is None or version["model"] != model or version["stale"]:
                raise BeltsightError("The reviews have changed since that model was taught. Teach again.")
            db.execute("UPDATE lessons SET sent = 1 WHERE model = ?", [model])
        return self._order(
            parent, targets, partial(push_model, model=self._folder / version["file"], key=key), progress
        )

    def roll_back(self, model: str, stations: Collection[str] | None, progress: ProgressBar) -> list[Answer]:
        """Undo the last push to the cameras that run `model`. Raises BeltsightError."""
        return self._order(model, self._targets(model, stations), partial(roll_back, key=self._key()), progress)

    def order(self, station: str, camera: str, send: Callable[..., UpdateOutcome]) -> Answer:
        """Sign one order for one camera. Raises BeltsightError, for the station's refusal too."""
        key = self._key()
        self._check_awake(station)
        return send(self._config.broker, station, key=key, camera=camera).model_dump()

    def state_of(self, station: str) -> StationState:
        """Raises BeltsightError if the station is known to be away."""
        state = self._listener.states().get(station, StationState())
        if state.status not in ("online", "unknown"):
            raise BeltsightError(f"Station {station} is {state.status}, so nothing was sent. Check it, and try again.")
        return state

    def standing_answers(self, model: str, states: Mapping[str, StationState]) -> list[Answer]:
        """The answers to the latest order that are still true, and that are about `model`.

        A yes is true while it is its station's last word. A no is true while the station keeps the old model.
        """
        subject, answers = self._latest

        def stands(answer: Answer) -> bool:
            state = states.get(answer["station"], StationState())
            if model not in state.models.values():
                return False
            if not answer["accepted"]:
                return model == subject
            last = state.model_state and state.model_state.outcome
            is_last = last and last.request == answer["request"] and model in last.message
            return bool(is_last) and state.status == "online"

        return list(filter(stands, answers))

    def _targets(self, model: str, stations: Collection[str] | None) -> Targets:
        users = users_of(self._listener.states()).get(model, {})
        targets = {name: cameras for name, cameras in users.items() if stations is None or name in stations}
        if not targets:
            raise BeltsightError(f"None of the chosen stations runs model {model}. Choose one that does.")
        return targets

    def _order(
        self, model: str, targets: Targets, send: Callable[..., UpdateOutcome], progress: ProgressBar
    ) -> list[Answer]:
        states, answers = self._listener.states(), list[Answer]()
        self._latest = (model, answers)
        for station in progress(targets, "Stations", len(targets)):
            whole = len(targets[station]) == len(states[station].named_cameras)
            for camera in [None] if whole else targets[station]:
                try:
                    self._check_awake(station)
                    answer = send(self._config.broker, station, camera=camera).model_dump()
                except BeltsightError as error:
                    answer = {"accepted": False, "message": str(error)}
                answers.append(answer | {"station": station, "time_ms": now_ms()})
        return answers

    def _check_awake(self, station: str) -> None:
        """A hung station stays online for a while, and would act on the order whenever it woke."""
        self.state_of(station)
        try:
            fetch_pixels(self._config.broker, station, new_id(), PROBE_S)
        except NoAnswerError:
            raise BeltsightError(
                f"Station {station} did not answer within {PROBE_S} s, so nothing was sent. Check it, and try again."
            ) from None

    def _key(self) -> Path:
        if self._config.key is None and not DEFAULT_KEY.exists():
            raise BeltsightError("There is no key to sign with. Start the console with --key, from `beltsight keygen`.")
        key = self._config.key or DEFAULT_KEY
        load_private_key(key)
        return key
