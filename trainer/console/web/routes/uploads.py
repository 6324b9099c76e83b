"""Set-up: the ways in which a product gets its photos. docs/setup.md lists these."""

from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from edge_runtime.errors import BeltsightError
from trainer.console.records.feed import Row
from trainer.console.setup import camera, items, products
from trainer.console.setup.photos import MAX_PHOTOS, Batch, shown_name
from trainer.console.setup.videos import add_video, video_suffix
from trainer.console.web.parts import Console
from trainer.console.web.routes.models import Wait, answer_job

api = APIRouter()


def _batch(console: Console, row: Row, label: str | None = None, empty_belt: bool = False) -> Batch:
    if label and empty_belt:
        raise BeltsightError("The empty belt has no class. Leave the label out.")
    with console.database.reading() as db:
        products.read_product(db, row)
        return Batch(row, items.class_named(db, label) if label else None, empty_belt)


QueriedBatch = Annotated[Batch, Depends(_batch)]


@api.put("/products/{row}/photos")
def upload_photo(
    console: Console,
    batch: QueriedBatch,
    content: Annotated[bytes, Body(media_type="application/octet-stream")],
    name: str,
) -> Response:
    """One photo's file. `kept` is false for a repeat."""
    return JSONResponse({"kept": console.workshop.photos.add(batch, name, content)})


@api.put("/products/{row}/videos")
async def upload_video(
    console: Console,
    batch: QueriedBatch,
    request: Request,
    name: str,
    frames: Annotated[int, Query(ge=1, le=MAX_PHOTOS)] = 100,
) -> Response:
    """One video's file, which goes to the disk as it comes, and is deleted once its frames are taken."""
    name, workshop = shown_name(name), console.workshop
    with workshop.photos.scratch() as scratch:
        video = Path(scratch, f"video{video_suffix(name)}")
        try:
            with video.open("wb") as file:
                async for chunk in request.stream():
                    await run_in_threadpool(file.write, chunk)
        except ClientDisconnect:
            raise BeltsightError(f"{name}: did not arrive whole. Upload it again.") from None
        work = partial(add_video, workshop.photos, batch, name, video, frames)
        return await run_in_threadpool(answer_job, workshop.jobs.start("video", str(batch.product), work), True)


@api.post("/products/{row}/photos/remove")
def remove_photos(console: Console, row: Row, empty_belt: Annotated[bool, Body(embed=True)] = False) -> None:
    """All of the product, or all of the empty belt."""
    console.workshop.check_idle(row)
    console.workshop.photos.clear(row, empty_belt=empty_belt)


@api.post("/products/{row}/record")
def record(
    console: Console,
    row: Row,
    frames: Annotated[int, Body(ge=1, le=MAX_PHOTOS)],
    label: Annotated[str | None, Body()] = None,
    empty_belt: Annotated[bool, Body()] = False,
    wait: Wait = True,
) -> Response:
    """Take frames from its camera."""
    batch, workshop = _batch(console, row, label, empty_belt), console.workshop
    with console.database.reading() as db:
        product = products.read_product(db, row)
    console.teacher.deployer.state_of(camera.camera_of(product)[0])
    work = partial(camera.record, console.config.broker, product, workshop.photos, batch, frames)
    return answer_job(workshop.jobs.start("record", str(row), work), wait)
