"""Teaching the reviewed frames to a running model, and what each model in use has yet to learn."""

from dataclasses import replace
from functools import partial
from typing import Any

from edge_runtime.errors import BeltsightError
from edge_runtime.events.lines import printable
from edge_runtime.model.metadata import UNKNOWN, ModelInfo
from edge_runtime.updates.push import push_model
from trainer.console.apart import run_apart
from trainer.console.config import ConsoleConfig
from trainer.console.jobs import Job
from trainer.console.learning.deploying import Answer, Deployer, users_of
from trainer.console.learning.examples import GOOD, Labelled, label_frames
from trainer.console.learning.files import new_model, remove_model
from trainer.console.learning.frames import Frames
from trainer.console.learning.lesson import copy_with_threshold, teach_reviews
from trainer.console.learning.library import Library, ModelFile
from trainer.console.learning.versions import (
    latest_version,
    record_copy,
    record_version,
    untaught_counts,
    untaught_events,
)
from trainer.console.records.database import Database
from trainer.console.records.labels import add_classes
from trainer.console.records.listener import Listener
from trainer.data.example import GOOD_NAMES, name_key

NO_GOOD_CLASS = "This model has no good class. Give the frame one of its classes."


class Teacher:
    """Models are named by their ids. The caller sees to it that only one is taught or pushed at a time."""

    def __init__(self, config: ConsoleConfig, database: Database, frames: Frames, listener: Listener) -> None:
        self._database = database
        self._frames = frames
        self._listener = listener
        self.folder = database.path.parent / "models"
        self._offered: set[str] = set()
        self.library = Library([*config.models, self.folder])
        self.deployer = Deployer(config, database, listener, self.folder)

    def overview(self) -> list[dict[str, Any]]:
        """Each model that a station has, with what it has yet to learn, and the version that waits to be pushed."""
        files, states, models = self.library.models(), self._listener.states(), []
        with self._database.reading() as db:
            for model, stations in users_of(states).items():
                file, version = files.get(model), latest_version(db, model)
                models.append(
                    {
                        "model": model,
                        "stations": stations,
                        "statuses": {name: states[name].status for name in stations},
                        "pushed_to": [name for name in stations if (s := states[name].model_state) and s.serial],
                        "answers": self.deployer.standing_answers(model, states),
                        "file": file and printable(str(file.path)),
                        "problem": None if file else _not_here(model),
                        "classes": self._offer_classes(file) if file else [],
                        "untaught": untaught_counts(db, model),
                        "version": version and version | {"untaught": untaught_counts(db, version["model"])},
                    }
                )
        return models

    def teach(self, model: str, job: Job) -> dict[str, Any]:
        """Make a new model from the reviews that `model` has yet to learn. Raises BeltsightError."""
        file = self._file_of(model)
        labelled = self._gather(file)
        rows = {example: events[0]["row"] for example, events in labelled.examples}
        events = [event for _, together in labelled.examples for event in together]
        with new_model(self.folder) as output:
            taught, result = run_apart(job, teach_reviews, file.path, bool(file.info.good_class), rows, output)
            result["held"] = [{"row": event["row"], "reason": reason} for event, reason in labelled.held]
            with self._database.writing() as db:
                replaced = record_version(db, taught, model, output.name, events, result)
        for name in replaced:
            remove_model(self.folder / name)
        return {"model": taught, "result": result}

    def change_threshold(self, station: str, camera: str, model: str, threshold: float, job: Job) -> Answer:
        """Push a version of a camera's model that differs only in its threshold. Raises BeltsightError."""
        if self.deployer.state_of(station).models.get(camera) != model:
            raise BeltsightError(f"{station} / {camera} no longer runs model {model}. Look at its new figures.")
        with new_model(self.folder) as output:
            copy = run_apart(job, copy_with_threshold, self._file_of(model).path, threshold, output)
            with self._database.writing() as db:
                record_copy(db, copy, model, output.name)
        return self.deployer.order(station, camera, partial(push_model, model=output))

    def _file_of(self, model: str) -> ModelFile:
        if (file := self.library.models().get(model)) is None:
            raise BeltsightError(_not_here(model))
        return file

    def _offer_classes(self, file: ModelFile) -> list[str]:
        """A model's classes. They get their number keys before any event has had them."""
        classes = [label for label in file.info.labels if label != UNKNOWN]
        if file.id not in self._offered:
            with self._database.writing() as db:
                add_classes(db, classes)
            self._offered.add(file.id)
        return classes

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
