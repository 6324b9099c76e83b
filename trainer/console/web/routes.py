"""The API, under /api. docs/console.md lists it."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse

from edge_runtime.errors import BeltsightError
from edge_runtime.events.commands import RollCommand
from edge_runtime.mqtt.requests import command_roll
from trainer.console.config import ConsoleConfig
from trainer.console.learning.dataset import write_dataset
from trainer.console.learning.examples import label_frames
from trainer.console.learning.frames import Frames
from trainer.console.learning.reviews import Review, review_event
from trainer.console.learning.teacher import Teacher
from trainer.console.records.database import Database
from trainer.console.records.feed import Filter, Page, Row, all_events, find_events, read_event
from trainer.console.records.listener import Listener
from trainer.console.records.live import Seen, acknowledge, live_view
from trainer.console.records.losses import list_losses
from trainer.console.records.previews import read_preview
from trainer.console.records.spreadsheet import Export, events_csv
from trainer.console.rolls.four_point import Rules
from trainer.console.rolls.ledger import set_usual_rules, usual_rules
from trainer.console.rolls.report import list_rolls, roll_report, set_rules
from trainer.console.web.guard import COOKIE, cookie_for, refusal, same_secret

SIGNED_IN_S = 30 * 86400
CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class Parts:
    """The running console."""

    config: ConsoleConfig
    database: Database
    listener: Listener
    frames: Frames
    teacher: Teacher


async def _parts(request: Request) -> Parts:
    return request.app.state.parts


Console = Annotated[Parts, Depends(_parts)]
api = APIRouter(prefix="/api")


@api.post("/sign-in")
def sign_in(console: Console, token: Annotated[str, Body(embed=True)]) -> Response:
    """Trade the token for a cookie."""
    if not (console.config.token and same_secret(token.strip(), console.config.token)):
        return refusal(401, "That is not the token. It is in the file that --token-file names.")
    response = JSONResponse({})
    response.set_cookie(COOKIE, cookie_for(console.config.token), SIGNED_IN_S, httponly=True, samesite="strict")
    return response


@api.get("/live")
def live(console: Console) -> Response:
    """Stations, cameras and alarms."""
    with console.database.reading() as db:
        return JSONResponse(live_view(db, console.listener.problem, console.listener.silence_s))


@api.post("/acknowledge")
def acknowledge_alarm(console: Console, seen: Seen) -> None:
    """Take gaps or losses off the page."""
    with console.database.writing() as db:
        acknowledge(db, seen)


@api.get("/losses")
def losses(console: Console) -> Response:
    """Events that never arrived."""
    with console.database.reading() as db:
        return JSONResponse(list_losses(db))


@api.get("/events")
def events(console: Console, page: Annotated[Page, Query()]) -> Response:
    """A page of the feed."""
    with console.database.reading() as db:
        return JSONResponse(find_events(db, page))


@api.get("/events.csv")
def events_as_csv(console: Console, wanted: Annotated[Export, Query()]) -> Response:
    """The whole feed."""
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
    models = console.teacher.library.models() if said.action == "relabel" else {}
    with console.database.writing() as db:
        model = models.get(read_event(db, row)["model"])
        record = review_event(db, row, said, model.info.good_class if model else None)
    console.frames.fetch_soon()
    return JSONResponse(record)


@api.get("/reviewed.zip")
def reviewed(console: Console, station: str | None = None) -> Response:
    """The reviewed frames, for `train`."""
    console.frames.fetch_missing()
    wanted = [Filter(kind=kind, station=station, review="done") for kind in ("defect", "sample")]
    records = [record for each in wanted for page in all_events(console.database, each) for record in page]
    if not records:
        raise BeltsightError("There are no reviewed images. Confirm, relabel or dismiss some events first.")
    with console.database.reading() as db:
        labelled = label_frames(db, console.frames, records, console.teacher.library)

    def chunks() -> Iterator[bytes]:
        with tempfile.TemporaryFile(dir=console.database.path.parent) as file:
            write_dataset(labelled, file)
            file.seek(0)
            yield from iter(partial(file.read, CHUNK_BYTES), b"")

    return StreamingResponse(chunks(), 200, _attachment("reviewed.zip"), "application/zip")


@api.get("/models")
def models(console: Console) -> Response:
    """The models in use, and what each has yet to learn."""
    return JSONResponse(console.teacher.overview())


@api.post("/teach")
def teach(console: Console, model: Annotated[str, Body(embed=True)]) -> dict[str, Any]:
    """Teach a model its reviews. No station changes."""
    return console.teacher.teach(model)


@api.post("/push")
def push(
    console: Console,
    parent: Annotated[str, Body()],
    model: Annotated[str, Body()],
    stations: Annotated[list[str] | None, Body()] = None,
) -> list[dict[str, Any]]:
    """Sign a taught model, and send it to stations that run its parent."""
    return console.teacher.push(parent, model, stations)


@api.get("/rolls")
def rolls(console: Console, search: str = "", after: Row | None = None) -> Response:
    """A page of rolls."""
    with console.database.reading() as db:
        return JSONResponse(list_rolls(db, search, after))


@api.post("/rolls")
def change_roll(console: Console, station: Annotated[str, Body()], command: RollCommand) -> Response:
    """Start or end a roll, and wait for the station to say that it has."""
    return Response(command_roll(console.config.broker, station, command).to_json(), media_type="application/json")


@api.get("/rolls/{row}")
def report(console: Console, row: Row) -> Response:
    """A roll's map and grade."""
    with console.database.reading() as db:
        return JSONResponse(roll_report(db, row))


@api.post("/rolls/{row}/rules")
def regrade(console: Console, row: Row, rules: Rules) -> Response:
    """Grade a roll by other rules."""
    with console.database.writing() as db:
        set_rules(db, row, rules)
        return JSONResponse(roll_report(db, row))


@api.get("/rules")
def read_rules(console: Console) -> Rules:
    """The rules for new rolls."""
    with console.database.reading() as db:
        return usual_rules(db)


@api.post("/rules")
def change_rules(console: Console, rules: Rules) -> Rules:
    """Change the rules for new rolls."""
    with console.database.writing() as db:
        set_usual_rules(db, rules)
    return rules


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
