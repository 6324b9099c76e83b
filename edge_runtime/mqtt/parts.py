"""Content larger than a message travels in parts: a line of JSON, then a slice of the bytes."""

from typing import TypeVar

from pydantic import BaseModel, NonNegativeInt


class PartHeader(BaseModel, frozen=True):
    """Where a part's bytes belong."""

    offset: NonNegativeInt = 0


Header = TypeVar("Header", bound=PartHeader)


def write_part(header: PartHeader, offset: int, piece: bytes) -> bytes:
    """The payload that carries the slice of the content that starts at `offset`."""
    return header.model_copy(update={"offset": offset}).model_dump_json(exclude_none=True).encode() + b"\n" + piece


def read_part(kind: type[Header], payload: bytes) -> tuple[Header, bytes]:
    """A payload's header and bytes. Raises pydantic's ValidationError."""
    line, _, content = payload.partition(b"\n")
    return kind.model_validate_json(line), content
