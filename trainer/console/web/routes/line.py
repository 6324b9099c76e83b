"""The state of the line, and its alarms."""

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from trainer.console.records.live import Seen, acknowledge, live_view
from trainer.console.records.losses import list_losses
from trainer.console.web.parts import Console

api = APIRouter()


@api.get("/live")
def live(console: Console) -> Response:
    """Stations, cameras and alarms."""
    with console.database.reading() as db:
        view = live_view(db, console.listener.problem, console.listener.silence_s)
    return JSONResponse(view | {"has_token": console.config.token is not None})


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
