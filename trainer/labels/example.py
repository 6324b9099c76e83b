"""One labelled image, and what the labels of a set mean."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from edge_runtime.errors import BeltsightError
from edge_runtime.model.metadata import UNKNOWN

GOOD_NAMES = ("good", "ok", "normal")


@dataclass(frozen=True)
class Example:
    """Images of one `group` never sit on both sides of a split. Boxes are x, y, width and height in pixels."""

    path: Path
    labels: tuple[str, ...]
    group: str
    boxes: tuple[tuple[float, float, float, float], ...] = ()


@dataclass(frozen=True)
class Classes:
    """`taught` are the defect types or, if there is no `good` class, all classes."""

    good: str | None
    taught: tuple[str, ...]

    @property
    def reported(self) -> list[str]:
        """The labels that a model can give."""
        return [*self.taught, UNKNOWN] if self.good else list(self.taught)


def find_classes(examples: Iterable[Example], data: Path, good: str | None, plain: bool) -> Classes:
    """The classes of `data`. `good` is the user's name for the good one; a `plain` classifier has none."""
    names = sorted({label for example in examples for label in example.labels})
    if plain:
        if len(names) < 2:
            raise BeltsightError(f"{data}: has only the class {names[0]!r}. A plain classifier needs two or more.")
        return Classes(None, tuple(names))
    found = [name for name in names if name.casefold() in ((good.casefold(),) if good else GOOD_NAMES)]
    if len(found) != 1:
        problem = "several good classes" if found else f"no class {good!r}" if good else "no good class"
        raise BeltsightError(
            f"{data}: has {problem}. Its classes are: {', '.join(names)}. Name the good one with --good NAME, "
            "or make a plain classifier with --no-good-class."
        )
    return Classes(found[0], tuple(name for name in names if name != found[0]))


def check_labels(examples: Iterable[Example], classes: Classes) -> None:
    """Refuse labels that would make a verdict ambiguous."""
    for example in examples:
        if classes.good in example.labels and len(example.labels) > 1:
            raise BeltsightError(f"{example.path}: is labelled both good and defective. Remove one of its labels.")
        if classes.good and UNKNOWN in (label.casefold() for label in example.labels):
            raise BeltsightError(
                f"{example.path}: has the label {UNKNOWN!r}, which is kept for defects of no taught type. "
                "Rename that class, for instance to 'other'."
            )


def in_model_terms(examples: Iterable[Example], good: str | None, labels: Iterable[str]) -> list[Example]:
    """The examples with a model's own spelling of its `labels`, and its own name for the `good` class."""
    spelling = dict.fromkeys(GOOD_NAMES, good) if good else {}
    spelling |= {name.casefold(): name for name in (*labels, good) if name}
    return [
        replace(example, labels=tuple(sorted({spelling.get(label.casefold(), label) for label in example.labels})))
        for example in examples
    ]
