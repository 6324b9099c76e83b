"""From reviewed events to labelled images. A review is about one defect, but a label is about a whole frame."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from edge_runtime.frames.decode import read_image
from edge_runtime.model.inspector import Inspector
from edge_runtime.model.metadata import UNKNOWN
from trainer.console.learning.frames import Frames
from trainer.console.learning.library import Library
from trainer.console.records.feed import Record
from trainer.data.example import GOOD_NAMES, Example, LabelBox, name_key

GOOD = GOOD_NAMES[0]
OTHER = "other"
"""The class of a confirmed defect that the model could not name."""
NEIGHBOURS = 100
SAME_FRAME_MS = 50
"""The events of one frame are stamped one after the other."""
SHARED = "Its frame may also show a defect that is not dismissed, and so cannot count as good."
DELETED = "Its frame was deleted from the console's folder."


@dataclass
class Labelled:
    """Each example with the events behind it, and the events that cannot be used, with the reason."""

    examples: list[tuple[Example, list[Record]]] = field(default_factory=list)
    held: list[tuple[Record, str]] = field(default_factory=list)


def label_frames(db: sqlite3.Connection, frames: Frames, events: Iterable[Record], library: Library) -> Labelled:
    """One example for each distinct frame. A frame is good only if nothing in it may be a defect."""
    labelled, by_frame = Labelled(), defaultdict(list)
    for event in events:
        if event["frame_digest"] is None:
            labelled.held.append((event, event["frame_problem"] or "Its frame has not come from the station yet."))
        elif not frames.path(event).exists():
            labelled.held.append((event, DELETED))
        else:
            by_frame[event["frame_digest"]].append(event)
    for digest, together in by_frame.items():
        defects = [event for event in together if event["review"] != "dismissed"]
        in_doubt = not defects and any(_has_standing_neighbour(db, frames, event) for event in together)
        if in_doubt and not _shows_nothing_else(frames, together, library):
            labelled.held += [(event, SHARED) for event in together]
            continue
        labels = {label for event in defects for label in event["labels"] if name_key(label) != UNKNOWN}
        boxes = tuple(box for event in defects for box in _boxes_in_picture(event["message"]))
        names = tuple(sorted(labels or [OTHER if defects else GOOD]))
        labelled.examples.append((Example(frames.path(together[0]), names, digest[:16], boxes), together))
    return labelled


def _is_of_an_object(message: dict[str, Any]) -> bool:
    """Its pixels are then that object alone, cut out of the frame at `picture_box`."""
    return "object" in message or "of_an_object" in message


def _boxes_in_picture(message: dict[str, Any]) -> list[LabelBox]:
    left, top = message["picture_box"][:2] if _is_of_an_object(message) and "picture_box" in message else (0, 0)
    return [(x - left, y - top, w, h) for x, y, w, h in (region["box"] for region in message["regions"])]


def _shows_nothing_else(frames: Frames, together: list[Record], library: Library) -> bool:
    """Whether the model that judged a frame is at hand, and finds in it only the regions of these events."""
    model = library.models().get(together[0]["model"])
    if model is None:
        return False
    boxes = {tuple(region["box"]) for event in together for region in event["message"]["regions"]}
    found = Inspector(model.path).inspect(read_image(frames.path(together[0]))).regions
    return all(region.box in boxes for region in found)


def _has_standing_neighbour(db: sqlite3.Connection, frames: Frames, event: Record) -> bool:
    """Where the belt is followed, a frame may also show defects that were reported in other events."""
    place, regions = event["message"].get("place", {}), event["message"]["regions"]
    if "along_mm" not in place or not regions or _is_of_an_object(event["message"]):
        return False
    height, width = read_image(frames.path(event)).shape[:2]
    x, y, w, h = regions[0]["box"]
    # In a stored event without a scale, the place is the box.
    mm_per_pixel = event["message"].get("mm_per_pixel") or max(place["length_mm"], place["width_mm"]) / max(w, h, 1)
    reach_mm = max(x + w, width - x, y + h, height - y) * mm_per_pixel  # whichever way the belt runs
    neighbours = db.execute(
        "SELECT review, along_mm, length_mm FROM (SELECT * FROM events INDEXED BY events_by_station"
        " WHERE kind = 'defect' AND station = :station AND time_ms <= :until_ms ORDER BY time_ms DESC LIMIT :limit)"
        " WHERE camera = :camera AND along_mm IS NOT NULL AND roll IS :roll"
        " AND json_extract(message, '$.frame') <= :frame",
        event | {"until_ms": event["time_ms"] + SAME_FRAME_MS, "frame": event["message"]["frame"], "limit": NEIGHBOURS},
    )
    start_mm, end_mm = place["along_mm"] - reach_mm, place["along_mm"] + place["length_mm"] + reach_mm
    return any(
        review != "dismissed" and along_mm < end_mm and along_mm + length_mm > start_mm
        for review, along_mm, length_mm in neighbours
    )
