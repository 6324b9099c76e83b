"""The files of the models that the console makes."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from edge_runtime.events.messages import new_id
from trainer.data.pictures import pictures_folder
from trainer.export.state import state_path


@contextmanager
def new_model(folder: Path) -> Iterator[Path]:
    """A name for a new model. If the block fails, whatever was written under that name is removed."""
    path = folder / f"{datetime.now():%Y-%m-%d-%H%M%S}-{new_id()[:4]}.onnx"
    try:
        yield path
    except BaseException:
        remove_model(path)
        raise


def report_path(model: Path) -> Path:
    """As `beltsight train` names it."""
    return model.with_suffix(".report.html")


def remove_model(model: Path) -> None:
    """With its state, report and pictures."""
    for path in (model, state_path(model), report_path(model)):
        path.unlink(missing_ok=True)
    shutil.rmtree(pictures_folder(model, "any").parent, ignore_errors=True)
