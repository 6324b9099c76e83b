"""The web application: the guard, the API, the page's files, and errors as one message each."""

import mimetypes
import sqlite3
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles

from edge_runtime.errors import BeltsightError
from trainer.console.records.database import NotFoundError
from trainer.console.web.guard import Guard, refusal
from trainer.console.web.parts import Parts
from trainer.console.web.routes import access, events, line, models, products, rolls, thresholds, uploads

STATIC = Path(__file__).with_name("static")


def create_app(parts: Parts) -> FastAPI:
    """FastAPI's own documentation pages are off, since they load scripts from the internet."""
    mimetypes.add_type("text/javascript", ".js")  # Windows may call it text/plain, which browsers refuse to run
    app = FastAPI(openapi_url=None)
    app.state.parts = parts
    app.add_middleware(Guard, token=parts.config.token)
    for kind in (BeltsightError, RequestValidationError, OSError, sqlite3.OperationalError, UnicodeError):
        app.add_exception_handler(kind, _explain)
    for subject in (access, line, events, models, products, rolls, thresholds, uploads):
        app.include_router(subject.api, prefix="/api")
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    return app


def _explain(_request: Request, error: Exception) -> Response:
    match error:
        case BeltsightError():
            return refusal(404 if isinstance(error, NotFoundError) else 409, str(error))
        case RequestValidationError():
            problem = error.errors()[0]
            where = ".".join(ascii(part).strip("'") for part in problem["loc"][1:])
            text = problem["msg"].removeprefix("Value error, ")
            return refusal(422, f"{where}: {text}." if where else f"{text[0].upper()}{text[1:]}.")
        case UnicodeError():
            return refusal(422, "The request holds text that is not Unicode. Send UTF-8.")
    return refusal(507, f"The console cannot use its state folder ({error}). Check the disk's free space.")
