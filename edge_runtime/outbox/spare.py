"""Second copies of the outbox's counters and notes, which need no free space and outlast damage to its file."""

import json
import logging
import time
from pathlib import Path

from edge_runtime.outbox.notes import Notes
from edge_runtime.outbox.slate import Slate

NOTES_COPY_BYTES_PER_S = 2**16

log = logging.getLogger(__name__)


class Spare:
    """`path` is the outbox's file. `tally.found` and `notes.found` are what the last run left.

    The tally is written before an event can be sent, so the next run knows which numbers were used, and how many
    events it ought to find.
    """

    def __init__(self, path: Path) -> None:
        self.tally, self.notes = Slate(path.with_suffix(".tally")), Slate(path.with_suffix(".notes"))
        self.is_stale = True
        """Whether the notes have changed since they were copied. The outbox sets it."""
        self._path = path
        self._tallied = True
        self._copy_due_s = 0.0

    def write_tally(self, notes: Notes, depth: int, held: int, last_row: int) -> None:
        """`held` of the `depth` events are in memory only."""
        tally = {"counters": notes.counters, "depth": depth, "held": held, "last_row": last_row}
        tallied = self.tally.write(json.dumps(tally))
        if self._tallied and not tallied:
            log.error("%s: its tally cannot be written, so what a restart loses now is not counted.", self._path)
        self._tallied = tallied

    def copy_notes(self, notes: Notes) -> None:
        """Copy the notes if the file has them all, in case their page is the one that gets damaged."""
        if self.is_stale and not notes.changed and time.monotonic() >= self._copy_due_s:
            text = json.dumps(notes.values)
            self.is_stale = not self.notes.write(text)
            self._copy_due_s = time.monotonic() + len(text) / NOTES_COPY_BYTES_PER_S

    def hurry(self) -> None:
        """Let the next copy be made at once."""
        self._copy_due_s = 0

    def close(self) -> None:
        """Release the files."""
        self.tally.close()
        self.notes.close()
