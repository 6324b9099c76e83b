"""Moving a damaged file of the state folder out of the way."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

KEPT_COPIES = 3


def set_aside(path: Path, companions: Sequence[str] = ()) -> Path:
    """Rename `path` to NAME.damaged-TIME, with the files whose names add one of `companions`. Raises OSError.

    Only the newest few copies are kept, so that a failing disk is not also filled.
    """
    aside = path.with_name(f"{path.name}.damaged-{datetime.now(UTC):%Y%m%dT%H%M%S%f}Z")
    older = sorted(path.parent.glob(f"{path.name}.damaged-*Z"), reverse=True)[KEPT_COPIES - 1 :]
    for ending in ("", *companions):
        with suppress(FileNotFoundError):
            Path(f"{path}{ending}").rename(f"{aside}{ending}")
        for old in older:
            with suppress(OSError):
                Path(f"{old}{ending}").unlink()
    return aside
