"""`beltsight evaluate`."""

from pathlib import Path

import click

from trainer.commands import TrainerCommand


@click.command(cls=TrainerCommand)
@click.argument("model", type=Path)
@click.argument("data", type=Path)
def evaluate(model: Path, data: Path) -> None:
    """Measure a model on labelled photos that it was not trained on.

    DATA is laid out as for `train`.
    """
    from edge_runtime.model.inspector import Inspector
    from trainer import evaluation
    from trainer.commands.terminal import show_lines, show_progress
    from trainer.labels.example import in_model_terms
    from trainer.labels.reading import read_examples
    from trainer.outcome import figures_of

    inspector = Inspector(model)
    examples = in_model_terms(read_examples(data), inspector.info.good_class, inspector.info.labels)
    outcomes = evaluation.evaluate(inspector, examples, show_progress)
    show_lines(figures_of(outcomes, inspector.info.good_class).lines())
