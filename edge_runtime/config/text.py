"""Reading a small file that a person may have typed, or saved from an editor."""

from pathlib import Path

from edge_runtime.errors import BeltsightError

MAX_FILE_BYTES = 2**20


def read_text(path: Path, cure: str = "Check the path.") -> str:
    """UTF-8, with or without a byte-order mark. Raises BeltsightError, with `cure` if the path seems to be wrong."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        renamed = Path(f"{path}.txt")
        if isinstance(error, FileNotFoundError) and renamed.exists():
            cure = f"Notepad saved it as {renamed.name}: rename it."
        raise BeltsightError(f"{path}: cannot be read ({error.strerror}). {cure}") from error
    if len(content) > MAX_FILE_BYTES:
        raise BeltsightError(f"{path}: is too large. {cure}")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BeltsightError(
            f"{path}: is not UTF-8 text. In Notepad, choose Save As, and the encoding UTF-8."
        ) from None
