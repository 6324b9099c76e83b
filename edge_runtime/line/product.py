"""Telling another product from a defect of the right one."""

from edge_runtime.cameras.capture import Fault
from edge_runtime.line.inputs import Verdict

RUN = 3
"""This many frames in a row settle it, each showing mostly new belt."""


class Product:
    """One or two frames that are strange all over are defects. With more, `fault` says that it is another product.

    That ends with the first good frame, or with a run of frames whose defects stand out from their surroundings.
    """

    def __init__(self) -> None:
        self.fault: Fault | None = None
        self._run = 0
        self._next_mm = float("-inf")
        self._judge: tuple[str, str | None] | None = None

    def consider(self, verdict: Verdict, reading_mm: float, view_mm: float) -> None:
        """Take a frame. `view_mm` is 0 if each frame shows new product."""
        if verdict.inspection.verdict != "defect" or self._judge != (verdict.model_id, verdict.recipe):
            self.fault, self._run, self._judge = None, 0, (verdict.model_id, verdict.recipe)
        if verdict.is_foreign == bool(self.fault):
            self._run = 0
        elif not (self._run and view_mm) or reading_mm >= self._next_mm:
            self._run, self._next_mm = self._run + 1, reading_mm + view_mm / 2
        if self._run == RUN:
            expected = f"recipe {verdict.recipe}" if verdict.recipe else "the model's training photos"
            detail = f"The product does not look like {expected}. Check the product, the recipe and the light."
            self.fault, self._run = None if self.fault else Fault("wrong_product", detail), 0
