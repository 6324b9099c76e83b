"""From a table of features to a calibrated model."""

import os
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from edge_runtime.errors import BeltsightError
from trainer.calibration.calibrating import Calibrated, calibrate_classifier, calibrate_detector
from trainer.calibration.choice import choose_methods
from trainer.calibration.folds import FOLDS, cross_validate
from trainer.features.table import Table
from trainer.labels.example import Classes
from trainer.methods.backend import require_device
from trainer.progress import Progress, silent
from trainer.views.discriminant import Discriminant
from trainer.views.fitting import Plan, Resumption, fit_views


def check_device(device: str) -> None:
    """Refuse a device that this computer lacks."""
    try:
        require_device(device)
    except RuntimeError as error:
        raise BeltsightError(str(error)) from error


def fit_model(
    table: Table,
    classes: Classes,
    plan: Plan,
    false_alarm_rate: float,
    device: str = "cpu",
    progress: Progress = silent,
    resumption: Resumption | None = None,
) -> Calibrated:
    """Fit the `plan` on every image, and keep for each source the method that cross-validates best."""
    # The folds and the final fit run side by side, and share the cores.
    with threadpool_limits(max(1, (os.cpu_count() or 1) // (FOLDS + 1))), ThreadPoolExecutor(1) as pool:
        final = pool.submit(fit_views, table, classes, plan, device=device, resumption=resumption)
        held = cross_validate(table, classes, plan, device, progress)
        chosen = choose_methods(table, classes, plan, held)
        views = [view for view in final.result() if view.key in chosen or not isinstance(view, Discriminant)]
    if classes.good:
        return calibrate_detector(table, classes, views, held, false_alarm_rate)
    if not views or not isinstance(views[0], Discriminant):
        raise BeltsightError("The classes cannot be told apart. Give each class several photos that differ.")
    return calibrate_classifier(table, classes, views[0], held)
