"""Simulated cloth that no test model was trained on, and the command line."""

from click.testing import CliRunner

from edge_runtime.commands import main
from edge_runtime.errors import BeltsightError
from tests.support.programs import missing
from trainer.demo.cloth import simulate_cloth


def new_cloth(number, *defects, size=(256, 256)):
    return simulate_cloth(5000 + number, defects, size)[0]


def alarms(inspector, frames):
    return sum(inspector.inspect(frame).verdict == "defect" for frame in frames)


def covers(box, x, y):
    return box[0] <= x < box[0] + box[2] and box[1] <= y < box[1] + box[3]


def beltsight(*arguments):
    """Run a command in this process. An error that is not one clear message is raised."""
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def require_weights(checkpoint):
    """The weights. Without them the test is skipped, or fails where CI must have them."""
    try:
        return checkpoint.load()
    except BeltsightError as error:
        return missing(f"needs the weights of {checkpoint.repository}: {error}")
