"""The reviewed frames as a ZIP of class folders, which `train` and `teach` read once it is unpacked."""

import json
import re
import zipfile
from collections.abc import Sequence
from typing import IO

from trainer.console.learning.examples import Labelled
from trainer.console.records.spreadsheet import as_text, csv_lines

FOLDER = "reviewed"
MAX_FOLDER_BYTES = 200
# What some system forbids in a name, or would take for a hidden folder, a way out of the folder, or a device.
_UNSAFE = re.compile(r'(?i)[\x00-\x1f<>:"/\\|?*%]|^\.|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)($|\.)).')


def write_dataset(labelled: Labelled, file: IO[bytes]) -> None:
    """Beside the folders, labels.csv has the boxes and each class's exact name, and left-out.csv what is missing."""
    rows = [("image", "labels", "group", "boxes")]
    with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        for example, _ in labelled.examples:
            name = f"{_folder_name(example.labels)}/{example.group}.png"
            archive.write(example.path, f"{FOLDER}/{name}")
            # The guard is a space, since `train` strips it again.
            rows.append((f"./{name}", as_text(";".join(example.labels), " "), example.group, json.dumps(example.boxes)))
        archive.writestr(f"{FOLDER}/labels.csv", csv_lines(rows))
        if labelled.held:
            held = [(as_text(event["id"]), as_text(reason)) for event, reason in labelled.held]
            archive.writestr(f"{FOLDER}/left-out.csv", csv_lines([("id", "reason"), *held]))


def _folder_name(labels: Sequence[str]) -> str:
    name = re.sub(r"(?<=;)[=+\-@]", _escaped, _UNSAFE.sub(_escaped, ";".join(labels)))
    return name.encode()[:MAX_FOLDER_BYTES].decode(errors="ignore") or "_"


def _escaped(character: re.Match[str]) -> str:
    return f"%{ord(character[0]):02X}"
