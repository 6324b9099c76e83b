"""How long steps tell a user that they are moving."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

from edge_runtime.parallel import ordered_map

T = TypeVar("T")
R = TypeVar("R")


class ProgressBar(Protocol):
    """Passes `steps` through, and may show how many of `total` are done."""

    def __call__(self, steps: Iterable[T], title: str, total: int | None) -> Iterable[T]: ...


def silent(steps: Iterable[T], title: str, total: int | None) -> Iterable[T]:
    """Shows nothing."""
    return steps


def in_parallel(step: Callable[[T], R], items: Sequence[T], progress: ProgressBar, title: str) -> list[R]:
    """`step` of each item, on all cores."""
    return list(progress(ordered_map(step, items), title, len(items)))
