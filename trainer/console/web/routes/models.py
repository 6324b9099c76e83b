"""Models: teaching, pushing and rolling back. Each is a job, which a request waits for unless `wait` is false."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Body, Response
from fastapi.responses import JSONResponse

from trainer.console.jobs import Job
from trainer.console.web.parts import Console

Model = Annotated[str, Body()]
Stations = Annotated[list[str] | None, Body()]
Wait = Annotated[bool, Body()]

api = APIRouter()


@api.get("/models")
def models(console: Console) -> Response:
    """The models in use, and what each has yet to learn."""
    return JSONResponse(console.teacher.overview())


@api.get("/job")
def latest_job(console: Console) -> Response:
    """The job that runs, or else the last one, or null."""
    job = console.jobs.latest
    return JSONResponse(job and job.view())


@api.post("/job/cancel")
def cancel(console: Console) -> None:
    """End the teaching. A push or a rollback runs to its end."""
    console.jobs.cancel()


@api.post("/teach")
def teach(console: Console, model: Model, wait: Wait = True) -> Response:
    """Teach a model its reviews. No station changes."""
    return answer_job(console.jobs.start("teach", model, lambda job: console.teacher.teach(model, job)), wait)


@api.post("/push")
def push(console: Console, parent: Model, model: Model, stations: Stations = None, wait: Wait = True) -> Response:
    """Sign a taught model, and send it to stations that run its parent."""
    send = partial(console.teacher.deployer.push, parent, model, stations)
    return answer_job(console.jobs.start("push", parent, lambda job: send(job.progress)), wait)


@api.post("/rollback")
def rollback(console: Console, model: Model, stations: Stations = None, wait: Wait = True) -> Response:
    """Have stations that run a model go back to the one before it."""
    send = partial(console.teacher.deployer.roll_back, model, stations)
    return answer_job(console.jobs.start("rollback", model, lambda job: send(job.progress)), wait)


def answer_job(job: Job, wait: bool) -> Response:
    """The job's result, or at once its state."""
    return JSONResponse(job.outcome.result()) if wait else JSONResponse(job.view(), 202)
