"""`beltsight train`."""

from pathlib import Path
from typing import Any

import click

from trainer.commands import FALSE_ALARM_RATE, TrainerCommand, device_option, output_option, really_good_option

_SEEN = (
    "Rates, scores and mistakes are cross-validated: each photo was judged while it was held out. The projection and "
    "the heat maps come from the finished model, which has seen these photos."
)


@click.command(cls=TrainerCommand)
@click.argument("data", type=Path)
@output_option
@click.option(
    "--product",
    type=click.Choice(["auto", "surface", "part"]),
    default="auto",
    show_default=True,
    help="A part is found, aligned, and compared place by place. auto decides from the good photos.",
)
@click.option(
    "--belt",
    type=Path,
    metavar="EMPTY",
    help="A folder or a video of the empty belt. The model then finds loose objects on it, and judges each one.",
)
@click.option("--method", type=click.Choice(["auto", "i3e-lda", "kcca", "ilda"]), default="auto", show_default=True)
@click.option(
    "--descriptor",
    default="balanced",
    show_default=True,
    help="balanced, accurate, fast, texture (needs no download), pixels, or your own backbone as FILE.onnx.",
)
@click.option("--good", metavar="NAME", help="The good class, if it is not called good, ok or normal.")
@click.option("--no-good-class", is_flag=True, help="Make a plain classifier, which reports every frame.")
@click.option(
    "--false-alarm-rate",
    type=FALSE_ALARM_RATE,
    default=0.01,
    show_default=True,
    help="The share of good frames that may raise an alarm.",
)
@click.option("--roi", type=click.IntRange(0), nargs=4, metavar="X Y W H", help="Inspect only this part of each frame.")
@click.option(
    "--scale",
    type=click.Choice(["2", "1", "0.5", "0.25", "0.125"]),
    help="Enlarge or shrink frames first. Shrinking is quicker, and loses small defects.  "
    "[default: 1; 2 under 128 px; for a part, what suits it]",
)
@click.option("--weights", type=Path, multiple=True, help="The descriptor's model.safetensors, instead of a download.")
@really_good_option
@device_option
def train(data: Path, output: Path, scale: str | None, **options: Any) -> None:
    """Learn a product from photos, and save the model as one ONNX file.

    DATA is a folder of class folders, a video of good product, or a CSV with the columns image and labels (and
    optionally group and boxes).
    """
    from trainer.commands.terminal import show_progress, show_saved
    from trainer.report.page import write_report
    from trainer.workflows import train as workflow

    if options["good"] and options["no_good_class"]:
        raise click.UsageError("Give --good or --no-good-class, not both.")
    settings = workflow.Settings(scale=float(scale) if scale else None, **options)
    saved, report = workflow.train(data, output, settings, show_progress), output.with_suffix(".report.html")
    notes = [*saved.notes, _SEEN]
    write_report(
        report,
        f"Training of {output.name}",
        saved.inspector,
        saved.examples,
        saved.outcomes,
        saved.lines(),
        notes,
        saved.strays,
    )
    show_saved(saved, output, ("Report", str(report)))
