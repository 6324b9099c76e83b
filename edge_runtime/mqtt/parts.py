"""Content larger than a message travels in parts: a line of JSON, then a slice of the bytes."""

from collections.abc import Iterator
from typing import TypeVar

from pydantic import BaseModel, NonNegativeInt

PART_BYTES = 2**19


class PartHeader(BaseModel, frozen=True):
    """Where a part's bytes belong."""

    offset: NonNegativeInt = 0


Header = TypeVar("Header", bound=PartHeader)


def split(header: PartHeader, content: bytes) -> Iterator[bytes]:
    """The payloads that carry `content`. There is always one, even for no content."""
    for offset in range(0, max(len(content), 1), PART_BYTES):
        line = header.model_copy(update={"offset": offset}).model_dump_json().encode()
        yield line + b"\n" + content[offset : offset + PART_BYTES]


def read_part(kind: type[Header], payload: bytes) -> tuple[Header, bytes]:
    """A payload's header and bytes. Raises pydantic's ValidationError."""
    line, _, content = payload.partition(b"\n")
    return kind.model_validate_json(line), content
