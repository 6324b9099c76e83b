"""What to do about a defect, by its class and its size."""

from collections.abc import Collection, Iterable
from typing import Literal, Self

from pydantic import PositiveFloat, model_validator

from edge_runtime.config.section import Section

Action = Literal["ignore", "report", "reject", "stop"]
SEVERITY: tuple[Action, ...] = ("ignore", "report", "reject", "stop")


class Rule(Section):
    """It fits a defect that has one of `labels`, and whose longer side is within the sizes. Any may be left out."""

    labels: tuple[str, ...] = ()
    min_size_mm: PositiveFloat | None = None
    max_size_mm: PositiveFloat | None = None
    action: Action

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.max_size_mm and (self.min_size_mm or 0) > self.max_size_mm:
            raise ValueError("min_size_mm is above max_size_mm, so the rule would never fit")
        return self

    def fits(self, labels: Collection[str], size_mm: float | None) -> bool:
        """A rule with a size never fits a defect whose size is not known."""
        if self.labels and not set(self.labels) & set(labels):
            return False
        if size_mm is None:
            return not (self.min_size_mm or self.max_size_mm)
        return (self.min_size_mm or 0) <= round(size_mm, 6) <= (self.max_size_mm or float("inf"))


def action_for(rules: Iterable[Rule], labels: Collection[str], size_mm: float | None) -> Action:
    """The first rule that fits decides."""
    return next((rule.action for rule in rules if rule.fits(labels, size_mm)), "reject")
