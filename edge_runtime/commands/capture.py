"""`beltsight capture`."""

import sys
from pathlib import Path

import click

from edge_runtime.errors import BeltsightError

USUAL_FRAMES = 100


@click.command()
@click.option(
    "--source", required=True, help="A folder, a video, watch:FOLDER, usb:0, rtsp://HOST/PATH or gige://ADDRESS."
)
@click.option(
    "-o", "--output", "folder", required=True, type=click.Path(file_okay=False, path_type=Path), help="For the photos."
)
@click.option("--frames", type=click.IntRange(1), help=f"How many photos to save.  [default: up to {USUAL_FRAMES}]")
@click.option(
    "--wait",
    "wait_s",
    type=click.FloatRange(0, min_open=True),
    default=10.0,
    show_default=True,
    help="Give up when a camera shows nothing new for this many seconds.",
)
def capture(source: str, folder: Path, frames: int | None, wait_s: float) -> None:
    """Take photos to train on: lossless PNGs that differ from each other.

    Photos that the folder has already are kept.
    """
    from edge_runtime.cameras.photos import take_photos
    from edge_runtime.config.camera import CameraConfig
    from edge_runtime.events.lines import printable

    camera, count = CameraConfig.checked({"source": source}), frames or USUAL_FRAMES
    with click.progressbar(length=count, file=sys.stderr, hidden=not sys.stderr.isatty(), show_pos=True) as bar:
        shoot = take_photos(camera, folder, count, wait_s, lambda: bar.update(1))
    click.echo(printable(f"Saved {shoot.saved} photo(s) in {folder}, and skipped {shoot.repeats} repeat(s)."))
    if shoot.problem:
        click.echo(printable(f"{shoot.unreadable} frame(s) could not be read. The last: {shoot.problem}"), err=True)
    if shoot.saved == count or (not frames and shoot.saved > 1):
        return
    name, is_live = printable(camera.public_source), camera.kind != "stored"
    if shoot.repeats and (is_live or shoot.saved == 1):
        cure = "Run the belt, or raise --wait." if is_live else "Record product that moves."
        raise BeltsightError(f"The picture from {name} does not change. {cure}")
    if is_live:
        raise BeltsightError(f"No new frame came from {name} for {wait_s:g} s. Check the camera, or raise --wait.")
    raise BeltsightError(f"{name}: has only {shoot.saved} different frame(s). Record more.")
