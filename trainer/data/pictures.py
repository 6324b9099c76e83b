"""Where the pictures go that are made from the user's files: frames of videos, and objects that were cut out."""

import hashlib
import re
from pathlib import Path

from edge_runtime.frames.files import as_text

SUFFIX = ".cut.png"


def pictures_folder(model: Path, purpose: str) -> Path:
    """MODEL.pictures/PURPOSE."""
    return model.with_suffix(".pictures") / purpose


def picture_path(folder: Path, labels: tuple[str, ...], source: Path, *numbers: int | None) -> Path:
    """A name that tells the class, the source, and the frame and object in it."""
    tag = hashlib.sha256(as_text(source.resolve()).encode()).hexdigest()[:6]
    name = "-".join([_plain(source.stem), tag, *(str(number) for number in numbers if number is not None)])
    return folder / _plain(";".join(labels)) / f"{name}{SUFFIX}"


def is_made(path: Path) -> bool:
    """Whether a file is such a picture, and not one of the user's."""
    return path.name.endswith(SUFFIX) and any(folder.suffix == ".pictures" for folder in path.parents)


def clear_pictures(folder: Path) -> None:
    """Remove those of an earlier run, and nothing else."""
    for path in folder.glob(f"*/*{SUFFIX}"):
        path.unlink()


def _plain(text: str) -> str:
    return re.sub(r"[^\w ;-]", "_", text)[:60]
