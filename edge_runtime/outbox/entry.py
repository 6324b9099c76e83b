"""An event as it is stored and sent."""

from typing import NamedTuple

from pydantic_core import from_json, to_json


class Entry(NamedTuple):
    """An event's topic and payload. Rows rise in the order of adding."""

    row: int
    topic: str
    payload: str


def read_entry(row: int, topic: object, payload: object) -> Entry:
    """An entry from the bytes on disk. Raises ValueError if they are no longer an event."""
    if not (isinstance(topic, bytes) and isinstance(payload, bytes)):
        raise ValueError(f"row {row} is not text")
    entry, fields = Entry(row, topic.decode(), payload.decode()), from_json(payload)
    if not (entry.topic and entry.topic.isprintable()) or "+" in entry.topic or "#" in entry.topic:
        raise ValueError(f"row {row} has no topic")
    if not (isinstance(fields, dict) and isinstance(fields.get("sequence"), int)):
        raise ValueError(f"row {row} has no sequence number")
    return entry


def without_picture(payload: str) -> str | None:
    """A message's JSON without its picture, or None if it has none."""
    fields = from_json(payload)
    return to_json(fields).decode() if isinstance(fields, dict) and fields.pop("picture", None) else None
