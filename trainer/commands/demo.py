"""`beltsight demo`."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from trainer.commands import TrainerCommand

if TYPE_CHECKING:
    from trainer.workflows.train import Settings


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
    from trainer.demo.broker import embedded_broker
    from trainer.demo.cloth import save_cloth_photos
    from trainer.demo.line import TRAINING_PHOTOS
    from trainer.workflows.train import Settings

    click.echo("The whole job on simulated cloth: no camera, broker or data needed.\n")
    kinds = ", ".join(f"{count} {name}" for name, count in TRAINING_PHOTOS.items())
    click.secho(f"1. Learning the cloth from {sum(TRAINING_PHOTOS.values())} photos: {kinds}", bold=True)
    model, photos = folder / "cloth.onnx", save_cloth_photos(folder / "photos", TRAINING_PHOTOS)
    _train(photos, model, Settings(descriptor="texture"))
    _set_threshold(model)
    with embedded_broker() as url, tempfile.TemporaryDirectory() as scratch:
        if console:
            _show_console(model, url, Path(scratch), port)
        else:
            _show_line(model, frames, url, Path(scratch), folder / "alerts")
    click.echo(
        "\nThat cloth was simulated, and real cloth is harder. To try your own, put its photos in a folder\n"
        f"for each class, like those in {photos}, and run:\n\n    beltsight train PHOTOS -o model.onnx"
    )
    if not console:
        click.echo("\nTo see simulated looms in the web console, run:\n\n    beltsight demo --console")


def _train(photos: Path, model: Path, settings: "Settings") -> None:
    from trainer.commands.terminal import show_lines, show_progress
    from trainer.workflows.train import train

    saved = train(photos, model, settings, show_progress)
    click.echo(f"{saved.verdict}\nEach was judged by a model that had not seen it.")
    speed = saved.speed.lines("object" if settings.belt else "frame")
    show_lines([*speed, ("Model", f"one file, {model} ({model.stat().st_size / 1e6:.1f} MB)")])


def _set_threshold(model: Path) -> None:
    from trainer.commands.terminal import show_progress
    from trainer.demo.line import RATE, calibrate_on_good_cloth
    from trainer.workflows.line_rate import in_words

    click.secho(f"\n2. Setting the threshold for false alarms at no more than {RATE}", bold=True)
    found = calibrate_on_good_cloth(model, show_progress)
    run = in_words(found.amount, RATE.unit)
    click.echo(f"After {run} of good cloth, a score above {found.threshold:.2f} counts as a defect.")


def _show_line(model: Path, frames: int, url: str, scratch: Path, pictures: Path) -> None:
    from edge_runtime.events.lines import describe
    from edge_runtime.events.messages import Defect
    from edge_runtime.frames.annotate import annotate, save_png
    from trainer.demo.line import BELT, FRAME_MM, defects_of_frame, line_frame, news_from_line, record_line

    length = f"{frames * FRAME_MM / 1000:,.1f} m"
    click.secho(f"\n3. Inspecting {length} of new cloth. The station publishes each defect over MQTT:", bold=True)
    alerted = set()
    received = news_from_line(model, record_line(scratch / "line", frames), url, scratch / "station", "loom", BELT)
    for alert in (news for news in received if isinstance(news, Defect)):
        click.echo(describe(alert.model_copy(update={"image": None})))
        save_png(annotate(line_frame(alert.frame), alert), pictures / f"frame-{alert.frame:06}.png")
        alerted.add(alert.frame)
    defective = set(filter(defects_of_frame, range(frames)))
    caught, false_alarms = len(alerted & defective), len(alerted - defective)
    click.secho(f"\nDefects caught: {caught} of {len(defective)}. False alarms: {false_alarms} in {length}.", bold=True)
    if alerted:
        click.echo(f"The folder {pictures} has a picture of each.")


def _sort_lumps(frames: int, folder: Path) -> None:
    from edge_runtime.events.lines import Narrator, describe
    from edge_runtime.events.messages import Defect, ObjectEvent
    from edge_runtime.events.state import Stats
    from edge_runtime.frames.annotate import annotate, save_png
    from edge_runtime.model.inspector import Inspector
    from trainer.demo.broker import embedded_broker
    from trainer.demo.line import news_from_line
    from trainer.demo.lumps import SimulatedBelt, run_of_mine, save_training_set
    from trainer.workflows.train import Settings

    click.secho("1. Training on a simulated belt: the empty belt, and lumps of coal and of gangue", bold=True)
    model, (photos, empty) = folder / "lumps.onnx", save_training_set(folder / "lumps", {"coal": 30, "gangue": 30})
    _train(photos, model, Settings(descriptor="texture", good="coal", belt=empty))
    belt = SimulatedBelt(labels := run_of_mine(frames))
    click.secho(
        f"\n2. Sorting {len(labels)} new lumps. No photo showed wood. The station publishes each defect over MQTT:",
        bold=True,
    )
    objects, totals = [], list[str]()
    with embedded_broker() as url, tempfile.TemporaryDirectory() as scratch:
        for news in news_from_line(model, belt.save(Path(scratch)), url, Path(scratch, "station"), "belt", {}):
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
        "\n".join(["", *totals, ""]) + f"\nThe belt carried {on_belt}, and the station gave {len(objects)} verdicts.\n"
        f"{picture} shows a frame.\n\n"
        f"That belt was simulated, and real lumps are harder. Take photos like those in {photos.parent},\nand run:\n\n"
        "    beltsight train PHOTOS --belt EMPTY --good coal -o model.onnx"
    )


def _show_console(model: Path, broker_url: str, scratch: Path, port: int) -> None:
    from trainer.console.server import wait_for_signal
    from trainer.demo.mill import simulated_mill

    with simulated_mill(model, broker_url, scratch, port) as url:
        click.secho(f"\n3. Two simulated looms are running. Open the console at {url}", bold=True)
        click.echo(
            "\n   Live              The second loom's lamp will fail for a moment.\n"
            "   Review and teach  The pink chalk crosses are false alarms. Dismiss a few, teach, and push.\n"
            "   Rolls             The first rolls are graded after half a minute.\n"
            "\nCtrl+C stops the demo, and discards its records."
        )
        wait_for_signal()
