"""What the trainer's commands show in a terminal."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import click
from rich.console import Console
from rich.progress import track

from edge_runtime.events.lines import printable
from trainer.saving import Saved
from trainer.summary import Summary

T = TypeVar("T")


def show_progress(steps: Iterable[T], title: str, total: int | None) -> Iterable[T]:
    """A bar on standard error; in a log, one line for each stage."""
    console = Console(stderr=True)
    if console.is_terminal:
        return track(steps, title, total=total, console=console, transient=True)
    click.echo(f"{title}...", err=True)
    return steps


def show_lines(lines: list[tuple[str, str]]) -> None:
    """Titles and values in two columns."""
    width = max(len(title) for title, _ in lines)
    for title, value in lines:
        click.echo(printable(f"{title:<{width}}  {value}"))


def show_saved(saved: Saved, output: Path, *more: tuple[str, str]) -> None:
    """The summary of a training run."""
    width, height = saved.frame_size
    show_lines(
        [
            *saved.summary.lines(saved.inspector.info),
            ("Time per frame", f"{saved.milliseconds_per_frame:.1f} ms for {width} x {height}, on one core here"),
            ("Saved", f"{output} ({output.stat().st_size / 1e6:.1f} MB)"),
            *more,
        ]
    )
    show_advice(saved.summary)


def show_advice(summary: Summary) -> None:
    """What the figures cannot promise, if anything."""
    for advice in summary.advice():
        click.echo("\n" + click.wrap_text(advice, 100))
