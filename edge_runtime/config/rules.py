"""What to do about a defect, by its class and its size."""

from typing import Literal

from pydantic import PositiveFloat

from edge_runtime.config.section import Section

Action = Literal["ignore", "report", "reject", "stop"]


class Rule(Section):
    """It fits a defect that has one of `labels`, and whose longer side is within the sizes. Any may be left out."""

    labels: tuple[str, ...] = ()
    min_size_mm: PositiveFloat | None = None
    max_size_mm: PositiveFloat | None = None
    action: Action
