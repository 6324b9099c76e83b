"""Teaching the reviewed frames to a running model, and what each model in use has yet to learn."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from edge_runtime.errors import BeltsightError
from edge_runtime.events.lines import printable
from edge_runtime.events.messages import new_id
from edge_runtime.frames.files import as_text
from edge_runtime.model.metadata import UNKNOWN, ModelInfo
from trainer.console.config import ConsoleConfig
from trainer.console.learning.deploying import Deployer, users_of
from trainer.console.learning.examples import GOOD, Labelled, label_frames
from trainer.console.learning.frames import Frames
from trainer.console.learning.library import Library, ModelFile
from trainer.console.learning.versions import latest_version, record_version, untaught_counts, untaught_events
from trainer.console.records.database import Database
from trainer.console.records.labels import add_classes
from trainer.console.records.listener import Listener
from trainer.data.example import GOOD_NAMES, name_key
from trainer.export.state import state_path
from trainer.export.verdict import blindness
from trainer.progress import ProgressBar
from trainer.workflows.teach import Taught, teach

NO_GOOD_CLASS = "This model has no good class. Give the frame one of its classes."


class Teacher:
    """Models are named by their ids. The caller sees to it that only one is taught or pushed at a time."""

    def __init__(self, config: ConsoleConfig, database: Database, frames: Frames, listener: Listener) -> None:
        self._database = database
        self._frames = frames
        self._listener = listener
        self._folder = database.path.parent / "models"
        self._offered: set[str] = set()
        self.library = Library([*config.models, self._folder])
        self.deployer = Deployer(config, database, listener, self._folder)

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

    def teach(self, model: str, progress: ProgressBar) -> dict[str, Any]:
        """Make a new model from the reviews that `model` has yet to learn. Raises BeltsightError."""
        file = self.library.models().get(model)
        if file is None:
            raise BeltsightError(_not_here(model))
        labelled = self._gather(file)
        output = self._folder / f"{datetime.now():%Y-%m-%d-%H%M%S}-{new_id()[:4]}.onnx"
        examples = [example for example, _ in labelled.examples]
        # Someone looked at each dismissed frame, so none is set aside as a stray.
        dismissed = [example.path for example in examples if file.info.good_class and example.labels == (GOOD,)]
        taught = teach(file.path, examples, output, progress=progress, really_good=dismissed)
        events = [event for _, together in labelled.examples for event in together]
        result, new_model = _result(taught, labelled), taught.saved.inspector.model_id
        with self._database.writing() as db:
            replaced = record_version(db, new_model, model, output.name, events, result)
        for name in replaced:
            for path in (self._folder / name, state_path(self._folder / name)):
                path.unlink(missing_ok=True)
        return {"model": new_model, "result": result}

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


def _result(taught: Taught, labelled: Labelled) -> dict[str, Any]:
    classes, good = taught.classes, taught.classes.good
    info = taught.saved.inspector.info
    blind = blindness(taught.saved.summary, info.threshold)
    rows = {example.name: events[0]["row"] for example, events in labelled.examples}
    rows |= {as_text(picture): rows[as_text(origin)] for picture, origin in taught.origins.items()}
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
