"""One labelled image, and what the labels of a set mean."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from edge_runtime.errors import BeltsightError
from edge_runtime.frames.files import as_text
from edge_runtime.model.metadata import UNKNOWN, ModelInfo

GOOD_NAMES = ("good", "ok", "normal")

LabelBox = tuple[float, float, float, float]
"""x, y, width and height, in pixels of the upright image."""


@dataclass(frozen=True)
class Example:
    """Images of one `group` never sit on both sides of a split."""

    path: Path
    labels: tuple[str, ...]
    group: str
    boxes: tuple[LabelBox, ...] = ()
    marks: tuple[tuple[str, LabelBox], ...] = field(default=(), compare=False)
    """Each box that has a label of its own, good ones too. They tell loose objects apart in a mixed photo."""

    @property
    def name(self) -> str:
        """The path, as text that can be stored and shown."""
        return as_text(self.path)


@dataclass(frozen=True)
class Classes:
    """`taught` are the defect types or, if there is no `good` class, all classes."""

    good: str | None
    taught: tuple[str, ...]

    @classmethod
    def of(cls, info: ModelInfo) -> "Classes":
        """The classes of a finished model."""
        return cls(info.good_class, tuple(info.labels[:-1] if info.good_class else info.labels))

    @property
    def reported(self) -> list[str]:
        """The labels that a model can give."""
        return [*self.taught, UNKNOWN] if self.good else list(self.taught)


def own_group(path: Path) -> str:
    """The group of an image that was given none."""
    return as_text(path.resolve())


def name_key(name: str) -> str:
    """What two spellings of one name share. They may differ in case, spaces, invisible marks and accents' form."""
    letters = unicodedata.normalize("NFKC", name).casefold()
    return "".join(letter for letter in letters if not letter.isspace() and unicodedata.category(letter) != "Cf")


def label_keys(labels: Iterable[str]) -> list[str]:
    """What two spellings of one set of labels share."""
    return sorted({name_key(label) for label in labels})


def split_labels(text: str) -> tuple[str, ...]:
    """The labels of a folder name or a cell, such as `hole; stain`. A full stop is no part of a name."""
    labels = {" ".join(unicodedata.normalize("NFC", label).split()).rstrip("., ") for label in text.split(";")}
    return tuple(sorted(labels - {""}))


def in_one_spelling(examples: Sequence[Example]) -> list[Example]:
    """The examples with one spelling for each class: the lower-case one, if it occurs."""
    names = {label for example in examples for label in example.labels}
    return in_model_terms(
        examples, None, sorted(names, key=lambda name: (name.isprintable(), name.islower(), len(name), name))
    )


def find_classes(examples: Iterable[Example], data: Path, good: str | None, plain: bool) -> Classes:
    """The classes of `data`. `good` is the user's name for the good one; a `plain` classifier has none."""
    names = sorted({label for example in examples for label in example.labels})
    if plain:
        if len(names) < 2:
            raise BeltsightError(f"{data}: has only the class {names[0]!r}. A plain classifier needs two or more.")
        return Classes(None, tuple(names))
    found = [name for name in names if name_key(name) in ((name_key(good),) if good else GOOD_NAMES)]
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
        if classes.good and UNKNOWN in label_keys(example.labels):
            raise BeltsightError(
                f"{example.path}: has the label {UNKNOWN!r}, which is kept for defects of no taught type. "
                "Rename that class, for instance to 'other'."
            )


def in_model_terms(examples: Iterable[Example], good: str | None, labels: Iterable[str]) -> list[Example]:
    """The examples with a model's own spelling of its `labels`, and its own name for the `good` class."""
    spelling = dict.fromkeys(GOOD_NAMES, good) if good else {}
    spelling |= {name_key(name): name for name in (*labels, good) if name}

    def spelt(label: str) -> str:
        return spelling.get(name_key(label), label)

    return [
        replace(
            example,
            labels=tuple(sorted(set(map(spelt, example.labels)))),
            marks=tuple((spelt(label), box) for label, box in example.marks),
        )
        for example in examples
    ]
