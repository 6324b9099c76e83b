"""The first stage of every workflow: from the user's photos and videos to the pictures that the graph judges."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from edge_runtime.objects.spec import ObjectSpec
from trainer.data.example import Example
from trainer.data.videos import with_video_frames
from trainer.objects.cutting import VIEWS_OF_A_CLASS, cut_examples
from trainer.objects.survey import with_usual_traits
from trainer.progress import ProgressBar

MIN_OBJECTS = 5
"""With fewer good objects, their views are held out one by one."""


@dataclass(frozen=True)
class Pictures:
    """The examples to work on. For loose objects, `objects` takes none of them for foreign."""

    examples: list[Example]
    notes: list[str]
    objects: ObjectSpec | None = None
    origins: dict[Path, Path] = field(default_factory=dict)
    """The photo or video that each object was cut from."""
    foreign: frozenset[Path] = frozenset()
    """The objects that the model would have taken for foreign until now."""

    def named_by(self, paths: Sequence[Path]) -> list[Path]:
        """`paths`, with each one that holds a photo of objects replaced by the pictures of those."""
        named = []
        for path in paths:
            own = [cut for cut, origin in self.origins.items() if origin.resolve().is_relative_to(path.resolve())]
            named += own or [path]
        return named

    def with_enough_groups(self, good: str | None) -> "Pictures":
        """For training, which must hold something out even if a video shows only two objects."""
        count = len({example.group for example in self.examples if good in example.labels})
        if not (self.objects and 0 < count < MIN_OBJECTS):
            return self
        note = (
            f"Only {count} good object(s) were found, so the figures show how their views differ, and not how objects "
            "do. Other objects may raise alarms: train again with 20 or more."
        )
        examples = [replace(each, group=each.name) if good in each.labels else each for each in self.examples]
        return replace(self, examples=examples, notes=[*self.notes, note])


def pictures_of(
    examples: Sequence[Example],
    objects: ObjectSpec | None,
    good: str | None,
    folder: Path,
    progress: ProgressBar,
    *,
    each_once: bool = False,
) -> Pictures:
    """Photos as they are and frames of videos or, with `objects`, each object. New pictures are saved in `folder`.

    With `each_once`, an object of a video is taken from one view only, as a rate needs.
    """
    if objects is None:
        return Pictures(*with_video_frames(examples, folder, progress))
    cut = cut_examples(examples, objects, good, folder, progress, 1 if each_once else VIEWS_OF_A_CLASS)
    foreign = frozenset(
        each.path for each, own in zip(cut.examples, cut.traits, strict=True) if objects.is_foreign(own)
    )
    return Pictures(cut.examples, cut.notes, with_usual_traits(objects, cut.traits), cut.origins, foreign)
