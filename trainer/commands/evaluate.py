"""`beltsight evaluate`."""

from pathlib import Path

import click

from trainer.commands import TrainerCommand


@click.command(cls=TrainerCommand)
@click.argument("model", type=Path)
@click.argument("data", type=Path)
@click.option("--report", type=Path, metavar="PAGE.html", help="[default: MODEL.evaluation.html]")
def evaluate(model: Path, data: Path, report: Path | None) -> None:
    """Measure a model on labelled photos that it was not trained on.

    DATA is laid out as for `train`. Photos that the model was trained on are left out.
    """
    from trainer.commands.terminal import show_lines, show_notes, show_progress, show_verdict
    from trainer.export.verdict import verdict_on
    from trainer.report.page import write_report
    from trainer.workflows import evaluate as workflow

    report = report or model.with_suffix(".evaluation.html")
    if report.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError(f"{report}: give the report a name that ends in .html.")
    found = workflow.evaluate(model, data, show_progress, beside=report)
    title, lines = f"{model.name} on {data.resolve().name}", found.lines()
    write_report(report, title, found.inspector, found.examples, found.outcomes, lines, found.notes)
    show_verdict(verdict_on(found.inspector.info, found.outcomes))
    show_lines([*lines, ("Report", str(report))])
    show_notes(found.notes)
