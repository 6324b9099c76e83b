"""Set-up: products, their labels, training, rules, and going live. docs/setup.md lists these."""

import json
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Response
from fastapi.responses import FileResponse, JSONResponse

from edge_runtime.config.rules import Rule
from edge_runtime.frames.decode import read_image
from edge_runtime.frames.files import VIDEO_SUFFIXES
from trainer.console.jobs import Job
from trainer.console.learning.files import report_path
from trainer.console.records.database import NotFoundError
from trainer.console.records.feed import Row
from trainer.console.setup import camera, defect_rules, going_live, items, products
from trainer.console.setup.photos import MAX_PHOTOS, count_photos
from trainer.console.setup.products import Product
from trainer.console.web.guard import MAX_UPLOAD_BYTES, MAX_VIDEO_BYTES
from trainer.console.web.parts import Console, Parts
from trainer.console.web.routes.models import Wait, answer_job

_REPORT_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"

api = APIRouter()


@api.get("/products")
def list_products(console: Console) -> Response:
    """All that were set up."""
    with console.database.reading() as db:
        return JSONResponse(products.list_products(db))


@api.post("/products")
def add_product(console: Console, product: Product) -> Response:
    """Begin a set-up."""
    with console.database.writing() as db:
        return JSONResponse({"row": products.add_product(db, product)})


@api.get("/products/{row}")
def overview(console: Console, row: Row) -> Response:
    """How far its set-up has come."""
    jobs = [  # first, so that the rest is no older than a job's end
        job.view() if job and job.subject == str(row) else None
        for job in (console.workshop.jobs.latest, console.jobs.latest)
    ]
    with console.database.reading() as db:
        product = products.read_product(db, row)
        view: dict[str, Any] = {
            "product": product.model_dump(),
            "photos": count_photos(db, row),
            "items": items.count_items(db, row),
            "trained": products.latest_trained(db, row),
        }
    line = going_live.standing(console.database, row, console.listener.states())
    in_use = line["settings"].get("rules", []) if line["live"] else []
    rules = in_use if product.rules is None else defect_rules.as_settings(product.rules)
    view["rules"] = {"rules": rules, "classes": _rule_classes(console, row, line)}
    limits = {"photos": MAX_PHOTOS, "bytes": MAX_UPLOAD_BYTES, "video_bytes": MAX_VIDEO_BYTES}
    view["limits"] = limits | {"videos": sorted(VIDEO_SUFFIXES)}
    return JSONResponse(view | {"job": jobs[0], "order": jobs[1], "line": line})


@api.post("/products/{row}")
def change_product(console: Console, row: Row, product: Product) -> None:
    """Its camera, region, scale, speed or descriptor."""
    with console.database.writing() as db:
        products.change_product(db, row, product)


@api.post("/products/{row}/rules")
def change_rules(console: Console, row: Row, rules: Annotated[tuple[Rule, ...], Body(embed=True)]) -> None:
    """What its recipe is to do about a defect. No station changes."""
    line = going_live.standing(console.database, row, console.listener.states())
    classes = _rule_classes(console, row, line)
    with console.database.writing() as db:
        product = products.read_product(db, row)
        has_scale = bool(product.mm_per_pixel or line["settings"].get("mm_per_pixel"))
        defect_rules.check_rules(rules, classes, has_scale=has_scale)
        products.change_product(db, row, product.model_copy(update={"rules": rules}))


@api.post("/products/{row}/remove")
def remove_product(console: Console, row: Row) -> None:
    """No station changes."""
    console.workshop.remove(row)


@api.get("/products/{row}/picture.jpg")
def picture(console: Console, row: Row) -> Response:
    """What its camera sees or, with no camera, its first photo. The header X-Meters has the meters, as JSON."""
    with console.database.reading() as db:
        product, first = products.read_product(db, row), items.unusual_first(db, row, 0, empty_belt=False)
    if product.station:
        console.teacher.deployer.state_of(product.station)
        frame, age_s = camera.present_frame(console.config.broker, product)
    elif first:
        frame, age_s = read_image(console.workshop.photos.path(min(first, key=lambda item: item["photo"]))), None
    else:
        raise NotFoundError("Choose a camera, or upload a photo, to see a picture here.")
    jpeg, meters = camera.metered(frame, product.region)
    return Response(jpeg, media_type="image/jpeg", headers={"X-Meters": json.dumps(meters | {"age_s": age_s})})


@api.post("/products/{row}/sort")
def sort(console: Console, row: Row, wait: Annotated[bool, Body(embed=True)] = True) -> Response:
    """Find how unusual each photo or object is."""
    return _start(console, "sort", row, lambda job: console.workshop.sort(row, job), wait)


@api.post("/products/{row}/train")
def train(console: Console, row: Row, wait: Annotated[bool, Body(embed=True)] = True) -> Response:
    """No station changes."""
    return _start(console, "train", row, lambda job: console.workshop.train(row, job), wait)


@api.post("/products/{row}/cancel")
def cancel(console: Console, row: Row) -> None:
    """End its recording, sorting or training."""
    if (job := console.workshop.jobs.latest) and job.subject == str(row):
        console.workshop.jobs.cancel()


@api.post("/products/{row}/line")
def change_line(console: Console, row: Row, move: Annotated[going_live.Move, Body()], wait: Wait = True) -> Response:
    """Try its model in shadow, go live, or undo either."""
    parts = console.database, console.teacher.deployer, console.workshop.folder
    return answer_job(console.jobs.start(move, str(row), lambda _job: going_live.move(*parts, row, move)), wait)


@api.get("/products/{row}/report.html")
def report(console: Console, row: Row) -> Response:
    """That of its latest training. It has styles and pictures of its own, and may run no script."""
    with console.database.reading() as db:
        trained = products.latest_trained(db, row)
    if trained is None or not (path := report_path(console.workshop.folder / trained["file"])).exists():
        raise NotFoundError("There is no report. Train a model first.")
    return FileResponse(path, media_type="text/html", headers={"Content-Security-Policy": _REPORT_POLICY})


@api.get("/products/{row}/items")
def list_items(
    console: Console, row: Row, page: Annotated[int, Query(ge=0, lt=2**31)] = 0, empty_belt: bool = False
) -> Response:
    """Its photos or objects, the most unusual first."""
    with console.database.reading() as db:
        return JSONResponse(items.unusual_first(db, row, page, empty_belt=empty_belt))


@api.post("/items/label")
def label_items(
    console: Console, rows: Annotated[list[Row], Body()], label: Annotated[str | None, Body()] = None
) -> None:
    """With no label, they are left out."""
    with console.database.writing() as db:
        items.label_items(db, rows, label)


@api.get("/items/{row}/thumbnail.jpg")
def thumbnail(console: Console, row: Row) -> Response:
    """The object, or the photo's most unusual part."""
    with console.database.reading() as db:
        return Response(items.read_thumbnail(db, row), media_type="image/jpeg")


@api.get("/items/{row}/photo.jpg")
def photo(console: Console, row: Row) -> Response:
    """The whole photo, in a format that a browser shows."""
    with console.database.reading() as db:
        path = console.workshop.photos.path(items.read_item(db, row))
    return Response(camera.metered(read_image(path), None)[0], media_type="image/jpeg")


def _rule_classes(console: Parts, row: int, line: dict[str, Any]) -> list[str]:
    live = console.teacher.library.models().get(line["model"]) if line["live"] else None
    with console.database.reading() as db:
        return defect_rules.rule_classes(db, row, live.info if live else None)


def _start(console: Parts, kind: str, row: int, work: Callable[[Job], Any], wait: bool) -> Response:
    return answer_job(console.workshop.jobs.start(kind, str(row), work), wait)
