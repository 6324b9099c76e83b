"""`beltsight demo`."""

import tempfile
from pathlib import Path

import click

from trainer.commands import TrainerCommand


@click.command(cls=TrainerCommand)
@click.option(
    "--frames", type=click.IntRange(1), default=60, show_default=True, help="How many frames of cloth, or lumps, go by."
)
@click.option("--folder", type=Path, default="beltsight-demo", show_default=True, help="Where results are saved.")
@click.option("--console", is_flag=True, help="Keep the line running, and show it in the console.")
@click.option("--objects", is_flag=True, help="Sort simulated lumps of coal and gangue, in place of cloth.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The console's port.  [default: any free one]")
def demo(frames: int, folder: Path, console: bool, objects: bool, port: int) -> None:
    """See the whole job on simulated product. It needs no camera, broker, data or download."""
    if objects and console:
        raise click.UsageError("Give --objects or --console, not both.")
    if objects:
        _sort_lumps(frames, folder)
        return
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
    from edge_runtime.events.messages import Defect
    from edge_runtime.frames.annotate import annotate, save_png
    from trainer.demo.line import defects_of_frame, line_frame, news_from_line, record_line

    click.secho(f"\n2. Inspecting {frames} new frames. A subscriber to the broker at {url} receives:", bold=True)
    alerted = set()
    received = news_from_line(model, record_line(scratch / "line", frames), url, scratch / "station", "loom")
    for alert in (news for news in received if isinstance(news, Defect)):
        click.echo(describe(alert.model_copy(update={"image": None})))
        save_png(annotate(line_frame(alert.frame), alert), pictures / f"frame-{alert.frame:06}.png")
        alerted.add(alert.frame)
    defective = set(filter(defects_of_frame, range(frames)))
    click.echo(
        f"\nCaught {len(alerted & defective)} of {len(defective)} defects, with {len(alerted - defective)} false "
        f"alarms in {frames - len(defective)} good frames." + f" Annotated frames are in {pictures}." * bool(alerted)
    )


def _sort_lumps(frames: int, folder: Path) -> None:
    from edge_runtime.events.lines import Narrator, describe
    from edge_runtime.events.messages import Defect, ObjectEvent
    from edge_runtime.events.state import Stats
    from edge_runtime.frames.annotate import annotate, save_png
    from edge_runtime.model.inspector import Inspector
    from trainer.commands.terminal import show_progress, show_saved
    from trainer.demo.broker import embedded_broker
    from trainer.demo.line import news_from_line
    from trainer.demo.lumps import SimulatedBelt, run_of_mine, save_training_set
    from trainer.workflows.train import Settings, train

    click.secho("1. Training on a simulated belt: the empty belt, and lumps of coal and of gangue", bold=True)
    model, (photos, empty) = folder / "lumps.onnx", save_training_set(folder / "lumps", {"coal": 30, "gangue": 30})
    show_saved(train(photos, model, Settings(descriptor="texture", good="coal", belt=empty), show_progress), model)
    belt = SimulatedBelt(labels := run_of_mine(frames))
    click.secho(f"\n2. Sorting {len(labels)} new lumps. No photo showed wood. A subscriber receives:", bold=True)
    objects, totals = [], list[str]()
    with embedded_broker() as url, tempfile.TemporaryDirectory() as scratch:
        for news in news_from_line(model, belt.save(Path(scratch)), url, Path(scratch, "station"), "belt"):
            if isinstance(news, Defect):
                click.echo(describe(news.model_copy(update={"image": None})))
            elif isinstance(news, ObjectEvent):
                objects.append(news)
            elif isinstance(news, Stats):
                totals = Narrator().counts(news)
    frame = belt.frame(min(belt.length, 560))
    save_png(annotate(frame, Inspector(model).inspect(frame)), picture := folder / "lumps.png")
    on_belt = ", ".join(f"{labels.count(name)} {name}" for name in dict.fromkeys(labels))
    click.echo(
        "\n".join(["", *totals, ""])
        + f"\nThe belt carried {on_belt}, and the station gave {len(objects)} verdicts. {picture} shows a frame.\n\n"
        f"That belt was simulated, and real lumps are harder. Take photos like those in {photos.parent}, and run:\n\n"
        "    beltsight train PHOTOS --belt EMPTY --good coal -o model.onnx"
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
