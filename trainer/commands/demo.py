"""`beltsight demo`."""

import tempfile
from pathlib import Path

import click

from trainer.commands import TrainerCommand


@click.command(cls=TrainerCommand)
@click.option("--frames", type=click.IntRange(1), default=60, show_default=True, help="How many frames the line runs.")
@click.option("--folder", type=Path, default="beltsight-demo", show_default=True, help="Where results are saved.")
@click.option("--console", is_flag=True, help="Keep the line running, and show it in the console.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The console's port.  [default: any free one]")
def demo(frames: int, folder: Path, console: bool, port: int) -> None:
    """See the whole job on simulated cloth. It needs no camera, broker, data or download."""
    from trainer.commands.terminal import show_progress, show_saved
    from trainer.demo.broker import embedded_broker
    from trainer.demo.cloth import save_cloth_photos
    from trainer.demo.line import TRAINING_PHOTOS
    from trainer.workflows.train import Settings, train

    click.secho("1. Training on simulated cloth with holes, stains and broken yarns", bold=True)
    model, photos = folder / "cloth.onnx", save_cloth_photos(folder / "photos", TRAINING_PHOTOS)
    show_saved(train(photos, model, Settings(descriptor="texture"), show_progress), model)
    with embedded_broker() as url, tempfile.TemporaryDirectory() as scratch:
        if console:
            _show_console(model, url, Path(scratch), port)
        else:
            _show_line(model, frames, url, Path(scratch), folder / "alerts")
    click.echo(
        "\nThat cloth was simulated, and real cloth is harder. Put your own photos in a folder for each class, like "
        f"those in {photos}, and run:\n\n    beltsight train PHOTOS -o model.onnx"
    )


def _show_line(model: Path, frames: int, url: str, scratch: Path, pictures: Path) -> None:
    from edge_runtime.events.lines import describe
    from edge_runtime.frames.annotate import annotate, save_png
    from trainer.demo.line import alerts_from_line, defects_of_frame, line_frame, record_line

    click.secho(f"\n2. Inspecting {frames} new frames. A subscriber to the broker at {url} receives:", bold=True)
    alerted = set()
    for alert in alerts_from_line(model, record_line(scratch / "line", frames), url, scratch / "station"):
        click.echo(describe(alert.model_copy(update={"image": None})))
        save_png(annotate(line_frame(alert.frame), alert), pictures / f"frame-{alert.frame:06}.png")
        alerted.add(alert.frame)
    defective = set(filter(defects_of_frame, range(frames)))
    click.echo(
        f"\nCaught {len(alerted & defective)} of {len(defective)} defects, with {len(alerted - defective)} false "
        f"alarms in {frames - len(defective)} good frames." + f" Annotated frames are in {pictures}." * bool(alerted)
    )


def _show_console(model: Path, broker_url: str, scratch: Path, port: int) -> None:
    from trainer.console.server import wait_for_signal
    from trainer.demo.mill import simulated_mill

    with simulated_mill(model, broker_url, scratch, port) as url:
        click.secho(f"\n2. Two simulated looms are running. Open the console at {url}", bold=True)
        click.echo(
            "\n   Live              The second loom's lamp will fail for a moment.\n"
            "   Review and teach  The pink chalk crosses are false alarms. Dismiss a few, teach, and push.\n"
            "   Rolls             The first rolls are graded after half a minute.\n"
            "\nCtrl+C stops the demo, and discards its records."
        )
        wait_for_signal()
