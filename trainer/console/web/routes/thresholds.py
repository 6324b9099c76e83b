"""False alarms in the plant's unit, and changing a running model's threshold."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Response
from fastapi.responses import JSONResponse

from edge_runtime.config.camera import CameraConfig
from trainer.console.learning.false_alarms import advise, read_run
from trainer.console.records.database import NotFoundError
from trainer.console.records.feed import read_event
from trainer.console.records.live import StationState
from trainer.console.web.parts import Console
from trainer.console.web.routes.models import Model, Wait, answer_job
from trainer.workflows.line_rate import PlantRate, Unit

Name = Annotated[str, Body()]

api = APIRouter()


@api.get("/false-alarms")
def false_alarms(
    console: Console,
    station: str,
    camera: str,
    rate: Annotated[float, Query(ge=1e-6, le=1e6)] = 1,
    unit: Unit | None = None,
) -> Response:
    """The run of the model that a camera has, and advice on holding `rate` false alarms in each `unit`."""
    state = console.listener.states().get(station, StationState())
    if state.model_state is None or (model := state.models.get(camera)) is None:
        raise NotFoundError(f"{station} / {camera} has no model. Set up a product first.")
    settings, file = state.model_state.settings.get(camera, {}), console.teacher.library.models().get(model)
    threshold = settings.get("threshold", file.info.threshold if file and file.info.good_class else None)
    if threshold is None:
        raise NotFoundError(f"The model of {station} / {camera} has no threshold, or its station needs an upgrade.")
    sampled = settings.get("samples_per_minute", CameraConfig.model_fields["samples_per_minute"].default)
    with console.database.reading() as db:
        run = read_run(db, station, camera, model)
        unit = unit if unit in run.amounts else next(iter(run.amounts), "hour")
        advice = advise(run, PlantRate(rate, unit), threshold, sampled)
        advice["ask"] = [read_event(db, row) for row in advice["ask"]]
    view = {"model": model, "threshold": threshold, "since_ms": run.since_ms, "amounts": run.amounts, "unit": unit}
    return JSONResponse(view | {"alarms": run.alarms(), "steps": run.steps(), "advice": advice})


@api.post("/threshold")
def change_threshold(
    console: Console,
    station: Name,
    camera: Name,
    model: Model,
    threshold: Annotated[float, Body(allow_inf_nan=False)],
    wait: Wait = True,
) -> Response:
    """Push a copy of the camera's model that has another threshold. A rollback undoes it."""
    change = console.teacher.change_threshold
    job = console.jobs.start("threshold", model, lambda job: change(station, camera, model, threshold, job))
    return answer_job(job, wait)
