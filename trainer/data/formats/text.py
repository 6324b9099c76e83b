"""Label files to text."""

from pathlib import Path

from edge_runtime.errors import BeltsightError

MAX_LABEL_BYTES = 64 * 2**20


def read_bytes(path: Path) -> bytes:
    """The content of a label file, if it is within the size limit."""
    try:
        if not path.is_file():
            raise BeltsightError(f"{path}: is not a file. Save the labels in one.")
        if path.stat().st_size > MAX_LABEL_BYTES:
            raise BeltsightError(
                f"{path}: is over the limit of {MAX_LABEL_BYTES >> 20} MiB for a label file. "
                "Export fewer photos, or move the file away if it holds no labels."
            )
        return path.read_bytes()
    except OSError as error:
        raise BeltsightError(f"{path}: cannot be read ({error.strerror}). Check its permissions.") from error


def read_text(path: Path) -> str:
    """The text of a label file."""
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BeltsightError(
            f"{path}, line {line}: is not UTF-8 text. Save it again as UTF-8 (in a spreadsheet, as 'CSV UTF-8')."
        ) from error
