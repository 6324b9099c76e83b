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

    DATA is laid out as for `train`.
    """
    from edge_runtime.model.inspector import Inspector
    from trainer import evaluation
    from trainer.commands.terminal import show_lines, show_notes, show_progress
    from trainer.features.duplicates import without_duplicates
    from trainer.labels.example import in_model_terms
    from trainer.labels.reading import read_labelled
    from trainer.outcome import figures_of
    from trainer.report.page import write_report

    report = report or model.with_suffix(".evaluation.html")
    if report.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError(f"{report}: give the report a name that ends in .html.")
    inspector, labelled = Inspector(model), read_labelled(data, "evaluate")
    good = inspector.info.good_class
    examples = in_model_terms(labelled.examples, good, inspector.info.labels)
    distinct = without_duplicates(examples, show_progress, one_each=True)
    outcomes = evaluation.evaluate(inspector, distinct.examples, show_progress)
    lines = figures_of(outcomes, good).lines()
    notes = [*labelled.notes, *distinct.notes, *evaluation.untaught(inspector, examples)]
    write_report(report, f"{model.name} on {data.resolve().name}", inspector, examples, outcomes, lines, notes)
    show_lines([*lines, ("Report", str(report))])
    show_notes(notes)
