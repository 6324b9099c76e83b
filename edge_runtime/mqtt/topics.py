"""Topic names, and the limit on a message's size. docs/mqtt.md describes each topic."""

import unicodedata

from edge_runtime.errors import BeltsightError

ROOT = "beltsight"
MAX_MESSAGE_BYTES = 2**20
MAX_NAME_LENGTH = 64
RESERVED_CAMERA_NAMES = ("model", "roll", "pixels")


def topic(station: str, *levels: str) -> str:
    """`topic("loom-7", "top", "defect")` is `beltsight/loom-7/top/defect`."""
    return "/".join([ROOT, station, *levels])


def check_name(name: str) -> str:
    """A name is one topic level, and a folder's name. Raises ValueError for one that would be something else."""
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()) or set(name) & set("/\\+#") or name[0] in ".$":
        raise ValueError(
            f"a name needs 1 to {MAX_NAME_LENGTH} printable characters, without / \\ + or #, and no . or $ at its start"
        )
    return name


def composed(name: str) -> str:
    """With each accent joined to its letter. A name that was copied from a Mac's file names has them apart."""
    return unicodedata.normalize("NFC", name)


def check_camera_name(name: str) -> str:
    """As `check_name`, and not one of the station's own topic levels."""
    if name in RESERVED_CAMERA_NAMES:
        raise ValueError(f"{', '.join(RESERVED_CAMERA_NAMES)} are topics of the station. Give the camera another name")
    return check_name(name)


def station_level(name: str) -> str:
    """A station's name as a user gave it to a command. Raises BeltsightError."""
    try:
        return check_name(name)
    except ValueError as error:
        raise BeltsightError(f"{name!r} is not a station's name: {error}.") from None
