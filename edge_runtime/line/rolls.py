"""Rolls and batches, which all of a station's cameras share."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from edge_runtime.belt.geometry import Picture
from edge_runtime.events.commands import RollCommand
from edge_runtime.line.findings import Finding, RollChanged
from edge_runtime.line.state import LineState, Roll, RollChange, Tally

SEAM_MM = 1
"""Two cameras whose views are no further apart than this count as one."""


class Rolls:
    """A command takes effect at its own moment, which each camera reaches in the order of its frames.

    It is announced when the last camera has, so a roll's end comes after all of its events and counts them.
    """

    def __init__(self, state: LineState, pictures: Mapping[str, Picture], findings: list[Finding]) -> None:
        self._state = state
        self._cameras = pictures.keys()
        self._findings = findings
        self._views = {name: (picture.inspected.near, picture.inspected.far) for name, picture in pictures.items()}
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

    def command(self, command: RollCommand, now_s: float, replaced_recipe: str | None = None) -> bool:
        """Carry out a command. One that comes twice, or ends a roll that is not running, changes nothing."""
        running = self.running
        name = command.roll if command.action == "start" else None
        started = Roll(name, command.width_mm, command.recipe) if name else None
        if (command.roll == running) if started else (running is None or command.roll not in (None, running)):
            return False
        self._state.changes.append(RollChange(now_s, self._state.roll, started, replaced_recipe=replaced_recipe))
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
            span_mm, inspected_mm = _widths(
                change.tallies[name].across_mm or view for name, view in self._views.items()
            )
            tallies = change.tallies.values()
            if roll := change.ended:
                recipe = change.replaced_recipe  # a last frame may have come between the choice and the command
                if recipe is None:
                    recipe = next((each.recipe for each in tallies if each.recipe), None)
                lengths = [round(each.length_mm, 2) for each in tallies if each.length_mm is not None]
                counts = sum(each.defects for each in tallies), sum(each.gaps for each in tallies)
                objects = sum(each.objects for each in tallies) or None
                edges = {each.web.edges for each in tallies if each.web}
                is_measured = "both" in edges or edges == {"near", "far"}
                sizes = span_mm if is_measured else roll.width_mm or span_mm, max(lengths, default=None)
                extents, ignored = sum(each.extents for each in tallies), sum(each.ignored for each in tallies)
                end = RollChanged("end", roll.roll, change.at_s, *sizes, *counts, objects, extents, inspected_mm)
                self._findings.append(replace(end, ignored=ignored or None, recipe=recipe or None))
            if roll := change.started:
                width_mm = roll.width_mm or span_mm
                self._findings.append(
                    RollChanged(
                        "start", roll.roll, change.at_s, width_mm, inspected_width_mm=inspected_mm, recipe=roll.recipe
                    )
                )


def _widths(views: Iterable[tuple[float, float]]) -> tuple[float | None, float | None]:
    """From the first edge to the last of the views (near, far), and their widest unbroken part. None with no scale."""
    scaled = sorted((near, far) for near, far in views if far > near)
    if not scaled:
        return None, None
    widest_mm, (from_mm, to_mm) = 0.0, scaled[0]
    for near, far in scaled:
        from_mm, to_mm = near if near > to_mm + SEAM_MM else from_mm, max(to_mm, far)
        widest_mm = max(widest_mm, to_mm - from_mm)
    return round(to_mm - scaled[0][0], 2), round(widest_mm, 2)
