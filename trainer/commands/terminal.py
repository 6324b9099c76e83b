"""What the trainer's commands show in a terminal."""

import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click
from rich.console import Console
from rich.progress import track

from edge_runtime.events.lines import printable

if TYPE_CHECKING:
    from trainer.export.verdict import Verdict
    from trainer.workflows.common import Saved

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


def show_verdict(verdict: "Verdict") -> None:
    """The verdict and the next step, above the figures."""
    click.secho(printable(str(verdict)), bold=True, fg=None if verdict.ready else "red")
    click.echo(textwrap.fill(f"Next: {verdict.next_step}", 100, break_on_hyphens=False) + "\n")


def show_saved(saved: "Saved", output: Path, *more: tuple[str, str]) -> None:
    """The summary of a training run."""
    show_verdict(saved.verdict)
    show_lines([*saved.lines(), ("Saved", f"{output} ({output.stat().st_size / 1e6:.1f} MB)"), *more])
    show_notes(saved.notes)


def show_notes(notes: list[str]) -> None:
    """A paragraph each."""
    for note in notes:
        click.echo("\n" + textwrap.fill(printable(note), 100, break_long_words=False, break_on_hyphens=False))
