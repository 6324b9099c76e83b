"""Rolls and batches, which all of a station's cameras share."""

from collections.abc import Mapping

from edge_runtime.belt.geometry import Picture
from edge_runtime.events.commands import RollCommand
from edge_runtime.line.findings import Finding, RollChanged
from edge_runtime.line.state import LineState, Roll, RollChange, Tally


class Rolls:
    """A command takes effect at its own moment, which each camera reaches in the order of its frames.

    It is announced when the last camera has, so a roll's end comes after all of its events and counts them.
    """

    def __init__(self, state: LineState, pictures: Mapping[str, Picture], findings: list[Finding]) -> None:
        self._state = state
        self._cameras = pictures.keys()
        self._findings = findings
        views = [picture.whole for picture in pictures.values() if picture.whole.width]
        self._seen_mm = round(max(v.far for v in views) - min(v.near for v in views), 2) if views else None
        self._announce()  # the camera that a change was waiting for may have been taken out of the settings

    @property
    def running(self) -> str | None:
        """The roll that was started and has not ended, in this run or an earlier one."""
        return self._state.roll.roll if self._state.roll else None

    @property
    def earliest(self) -> str | None:
        """The roll that a camera is in before it has passed any change."""
        roll = self._state.changes[0].ended if self._state.changes else self._state.roll
        return roll.roll if roll else None

    def command(self, command: RollCommand, now_s: float) -> bool:
        """Carry out a command. One that comes twice, or ends a roll that is not running, changes nothing."""
        running = self.running
        started = Roll(command.roll, command.width_mm) if command.action == "start" and command.roll else None
        if (command.roll == running) if started else (running is None or command.roll not in (None, running)):
            return False
        self._state.changes.append(RollChange(now_s, self._state.roll, started))
        self._state.roll = started
        return True

    def due(self, camera: str, at_s: float) -> list[RollChange]:
        """The changes up to a moment that a camera has not passed."""
        return [change for change in self._state.changes if change.at_s <= at_s and camera not in change.tallies]

    def passed(self, change: RollChange, camera: str, tally: Tally) -> None:
        """A camera has reported all that it captured before a change."""
        change.tallies[camera] = tally
        self._announce()

    def _announce(self) -> None:
        changes = self._state.changes
        while changes and changes[0].tallies.keys() >= self._cameras:
            change = changes.pop(0)
            if roll := change.ended:
                tallies = change.tallies.values()
                lengths = [round(each.length_mm, 2) for each in tallies if each.length_mm is not None]
                counts = sum(each.defects for each in tallies), sum(each.gaps for each in tallies)
                objects = sum(each.objects for each in tallies) or None
                sizes = roll.width_mm or self._seen_mm, max(lengths, default=None)
                self._findings.append(RollChanged("end", roll.roll, change.at_s, *sizes, *counts, objects))
            if roll := change.started:
                self._findings.append(RollChanged("start", roll.roll, change.at_s, roll.width_mm or self._seen_mm))
