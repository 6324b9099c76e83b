"""The two buttons: teach the reviewed frames to a running model, and push the result."""

import sqlite3
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from edge_runtime.errors import BeltsightError
from edge_runtime.events.lines import printable
from edge_runtime.events.messages import new_id
from edge_runtime.model.metadata import UNKNOWN, ModelInfo
from edge_runtime.updates.keys import load_private_key
from edge_runtime.updates.push import push_model
from trainer.console.config import ConsoleConfig
from trainer.console.learning.examples import GOOD, Labelled, label_frames
from trainer.console.learning.frames import Frames
from trainer.console.learning.library import Library, ModelFile
from trainer.console.learning.versions import latest_version, record_version, untaught_counts, untaught_events
from trainer.console.records.database import Database
from trainer.console.records.live import station_states
from trainer.data.example import GOOD_NAMES, name_key
from trainer.export.state import state_path
from trainer.export.verdict import blindness
from trainer.workflows.teach import Taught, teach

DEFAULT_KEY = Path("beltsight.key")
NO_GOOD_CLASS = "This model has no good class. Give the frame one of its classes."


class Teacher:
    """Models are named by their ids. Only one is taught or pushed at a time."""

    def __init__(self, config: ConsoleConfig, database: Database, frames: Frames) -> None:
        self._config = config
        self._database = database
        self._frames = frames
        self._folder = database.path.parent / "models"
        self._busy = threading.Lock()
        self.library = Library([*config.models, self._folder])

    def overview(self) -> list[dict[str, Any]]:
        """Each model that a station runs, with what it has yet to learn, and the version that waits to be pushed."""
        files, models = self.library.models(), []
        with self._database.reading() as db:
            for model, stations in _users(db).items():
                file, version = files.get(model), latest_version(db, model)
                models.append(
                    {
                        "model": model,
                        "stations": stations,
                        "file": file and printable(str(file.path)),
                        "problem": None if file else _not_here(model),
                        "classes": [label for label in file.info.labels if label != UNKNOWN] if file else [],
                        "untaught": untaught_counts(db, model),
                        "version": version and version | {"untaught": untaught_counts(db, version["model"])},
                    }
                )
        return models

    def teach(self, model: str) -> dict[str, Any]:
        """Make a new model from the reviews that `model` has yet to learn. Raises BeltsightError."""
        with self._alone():
            file = self.library.models().get(model)
            if file is None:
                raise BeltsightError(_not_here(model))
            labelled = self._gather(file)
            output = self._folder / f"{datetime.now():%Y-%m-%d-%H%M%S}-{new_id()[:4]}.onnx"
            examples = [example for example, _ in labelled.examples]
            # Someone looked at each dismissed frame, so none is set aside as a stray.
            dismissed = [example.path for example in examples if file.info.good_class and example.labels == (GOOD,)]
            taught = teach(file.path, examples, output, really_good=dismissed)
            events = [event for _, together in labelled.examples for event in together]
            result, new_model = _result(taught, labelled), taught.saved.inspector.model_id
            with self._database.writing() as db:
                replaced = record_version(db, new_model, model, output.name, events, result)
            for name in replaced:
                for path in (self._folder / name, state_path(self._folder / name)):
                    path.unlink(missing_ok=True)
            return {"model": new_model, "result": result}

    def push(self, parent: str, model: str, stations: Collection[str] | None) -> list[dict[str, Any]]:
        """Send the version `model` to the cameras that run `parent`, on `stations` or on all. Raises BeltsightError."""
        with self._alone():
            key = self._key()
            with self._database.writing() as db:
                version, states = latest_version(db, parent), station_states(db)
                if version is None or version["model"] != model or version["stale"]:
                    raise BeltsightError("The reviews have changed since that model was taught. Teach again.")
                users = _users(db).get(parent, {})
                targets = {name: cameras for name, cameras in users.items() if stations is None or name in stations}
                if not targets:
                    raise BeltsightError(f"None of the chosen stations runs model {parent}. Choose one that does.")
                db.execute("UPDATE lessons SET sent = 1 WHERE model = ?", [model])
            outcomes = []
            # Those that are online go first, so that none waits behind one that cannot answer.
            for station in sorted(targets, key=lambda name: states[name].status != "online"):
                whole = len(targets[station]) == len(states[station].models)
                for camera in [None] if whole else targets[station]:
                    outcomes.append(self._push_to(station, camera, self._folder / version["file"], key))
            return outcomes

    def _push_to(self, station: str, camera: str | None, file: Path, key: Path) -> dict[str, Any]:
        try:
            outcome = push_model(self._config.broker, station, file, key, camera=camera)
        except BeltsightError as error:
            return {"station": station, "accepted": False, "message": str(error)}
        return {"station": station, "accepted": True, "message": outcome.message}

    def _gather(self, file: ModelFile) -> Labelled:
        self._frames.fetch_missing()
        with self._database.reading() as db:
            labelled = label_frames(db, self._frames, untaught_events(db, file.id), self.library)
        if file.info.good_class is None:
            labelled = _for_plain_classifier(labelled, file.info)
        if not labelled.examples:
            why = labelled.held[-1][1] if labelled.held else "Confirm, relabel or dismiss some events first."
            raise BeltsightError(f"There is nothing to teach. {why}")
        return labelled

    def _key(self) -> Path:
        if self._config.key is None and not DEFAULT_KEY.exists():
            raise BeltsightError("There is no key to sign with. Start the console with --key, from `beltsight keygen`.")
        key = self._config.key or DEFAULT_KEY
        load_private_key(key)
        return key

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if not self._busy.acquire(blocking=False):
            raise BeltsightError("A model is being taught or pushed. Try again when that is done.")
        try:
            yield
        finally:
            self._busy.release()


def _users(db: sqlite3.Connection) -> dict[str, dict[str, list[str]]]:
    """For each model in use, its stations, and their cameras that run it."""
    users: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for station, state in station_states(db).items():
        for camera, model in state.models.items():
            users[model][station].append(camera)
    return users


def _not_here(model: str) -> str:
    return f"The file of model {model} was not found. Start the console with --models and the folder that has it."


def _for_plain_classifier(labelled: Labelled, info: ModelInfo) -> Labelled:
    """A dismissal can be taught only if one of the classes happens to mean good."""
    good = next((label for label in info.labels if name_key(label) in GOOD_NAMES), None)
    usable = Labelled(held=list(labelled.held))
    for example, events in labelled.examples:
        if example.labels != (GOOD,):
            usable.examples.append((example, events))
        elif good:
            usable.examples.append((replace(example, labels=(good,)), events))
        else:
            usable.held += [(event, NO_GOOD_CLASS) for event in events]
    return usable


def _result(taught: Taught, labelled: Labelled) -> dict[str, Any]:
    classes, good = taught.classes, taught.classes.good
    info = taught.saved.inspector.info
    blind = blindness(taught.saved.summary, info.threshold)
    rows = {example.name: events[0]["row"] for example, events in labelled.examples}
    frames = [
        {
            "row": rows[after.image],
            "labels": after.labels,
            "before": {"found": before.found, "right": before.is_wholly_right(classes)},
            "after": {"found": after.found, "right": after.is_wholly_right(classes)},
        }
        for before, after in taught.new
    ]
    return {
        "frames": frames,
        "earlier": {
            "photos": len(taught.earlier),
            "right_before": sum(before.is_right(good) for before, _ in taught.earlier),
            "right_after": sum(after.is_right(good) for _, after in taught.earlier),
            "worse": sum(before.is_right(good) and not after.is_right(good) for before, after in taught.earlier),
        },
        "lines": [*taught.lines(), *taught.saved.summary.threshold_lines(info)] if good else taught.lines(),
        "warnings": [*([f"{blind} {blind.next_step}"] if blind else []), *taught.needs_examples.values()],
        "held": [{"row": event["row"], "reason": reason} for event, reason in labelled.held],
    }
