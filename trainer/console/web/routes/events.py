"""Events: the feed, pictures, reviews and exports."""

import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Body, Query, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse

from edge_runtime.errors import BeltsightError
from trainer.console.learning.dataset import write_dataset
from trainer.console.learning.examples import label_frames
from trainer.console.learning.reviews import Review, review_event, reviewed_events
from trainer.console.records.feed import (
    Filter,
    Page,
    Row,
    check_roll,
    find_events,
    read_event,
    read_reviews,
)
from trainer.console.records.labels import KEYS, set_class_keys
from trainer.console.records.previews import read_preview
from trainer.console.records.spreadsheet import Export, events_csv
from trainer.console.web.parts import Console

CHUNK_BYTES = 2**20

api = APIRouter()


@api.get("/events")
def events(console: Console, page: Annotated[Page, Query()]) -> Response:
    """A page of the feed."""
    with console.database.reading() as db:
        return JSONResponse(find_events(db, page))


@api.get("/events.csv")
def events_as_csv(console: Console, wanted: Annotated[Export, Query()]) -> Response:
    """The whole feed."""
    with console.database.reading() as db:
        check_roll(db, wanted)
    return StreamingResponse(events_csv(console.database, wanted), 200, _attachment("events.csv"), "text/csv")


@api.get("/events/{row}")
def event(console: Console, row: Row) -> Response:
    """One event."""
    with console.database.reading() as db:
        return JSONResponse(read_event(db, row))


@api.get("/events/{row}/preview.jpg")
def preview(console: Console, row: Row) -> Response:
    """The picture that came with an event."""
    with console.database.reading() as db:
        return Response(read_preview(db, row), media_type="image/jpeg")


@api.get("/events/{row}/frame.png")
def frame(console: Console, row: Row) -> Response:
    """The whole frame, as the model saw it."""
    with console.database.reading() as db:
        record = read_event(db, row)
    return Response(console.frames.png(record), media_type="image/png")


@api.post("/events/{row}/review")
def review(console: Console, row: Row, said: Review) -> Response:
    """Confirm, relabel, dismiss or undo."""
    models = console.teacher.library.models() if said.state == "relabelled" else {}
    with console.database.writing() as db:
        model = models.get(read_event(db, row)["model"])
        record = review_event(db, row, said, model.info.good_class if model else None)
    console.frames.fetch_soon()
    return JSONResponse(record)


@api.get("/reviews")
def reviews(console: Console, rows: Annotated[str, Query(pattern=r"^\d{1,18}(,\d{1,18})*$")]) -> Response:
    """The review and labels of some events, so that a page can show what other people have done."""
    with console.database.reading() as db:
        return JSONResponse(read_reviews(db, list(map(int, rows.split(",")))))


@api.post("/keys")
def change_keys(console: Console, keys: Annotated[list[str | None], Body(embed=True, max_length=KEYS)]) -> None:
    """Give the number keys other classes."""
    with console.database.writing() as db:
        set_class_keys(db, keys)


@api.get("/reviewed.zip")
def reviewed(console: Console, request: Request, wanted: Annotated[Filter, Query()]) -> Response:
    """The reviewed frames that fit the filters, for `train`."""
    console.frames.fetch_missing()
    records = reviewed_events(console.database, wanted, any_kind="kind" not in request.query_params)
    if not records:
        raise BeltsightError("There are no reviewed images that fit. Confirm, relabel or dismiss some events first.")
    with console.database.reading() as db:
        labelled = label_frames(db, console.frames, records, console.teacher.library)

    def chunks() -> Iterator[bytes]:
        with tempfile.TemporaryFile(dir=console.database.path.parent) as file:
            write_dataset(labelled, file)
            file.seek(0)
            yield from iter(partial(file.read, CHUNK_BYTES), b"")

    return StreamingResponse(chunks(), 200, _attachment("reviewed.zip"), "application/zip")


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
