"""Rolls: starting and ending them, their reports, and the rules for grading."""

from typing import Annotated

from fastapi import APIRouter, Body, Response
from fastapi.responses import JSONResponse

from edge_runtime.errors import BeltsightError
from edge_runtime.events.commands import RollCommand
from edge_runtime.mqtt.requests import NoAnswerError, choose_recipe, command_roll
from trainer.console.records.feed import Row
from trainer.console.records.live import present_roll
from trainer.console.rolls.four_point import Rules
from trainer.console.rolls.ledger import read_roll, set_usual_rules, usual_rules
from trainer.console.rolls.report import list_rolls, roll_heading, roll_report, set_rules
from trainer.console.web.parts import Console, Parts

ANSWER_S = 10
UNLIKELY_ANSWER_S = 3

api = APIRouter()


@api.get("/rolls")
def rolls(console: Console, search: str = "", after: Row | None = None) -> Response:
    """A page of rolls."""
    with console.database.reading() as db:
        return JSONResponse(list_rolls(db, search, after))


@api.post("/rolls")
def change_roll(console: Console, station: Annotated[str, Body()], command: RollCommand) -> Response:
    """Start or end a roll, and wait for the station to say that it has."""
    if command.roll is not None and not command.roll.strip():
        raise BeltsightError("A roll's name cannot be only spaces. Type its name or number.")
    # The records may be a moment behind the station, so the command goes out whatever they say.
    reason = _why_no_answer(console, station, command)
    try:
        event = command_roll(console.config.broker, station, command, UNLIKELY_ANSWER_S if reason else ANSWER_S)
    except NoAnswerError as error:
        raise BeltsightError(reason or str(error)) from None
    return Response(event.to_json(), media_type="application/json")


@api.post("/recipe")
def change_recipe(console: Console, station: Annotated[str, Body()], recipe: Annotated[str, Body()]) -> Response:
    """Have a station use another of its recipes, and wait for it to say that it does."""
    console.teacher.deployer.state_of(station)
    return JSONResponse({"recipe": choose_recipe(console.config.broker, station, recipe).recipe})


@api.get("/rolls/{row}")
def report(console: Console, row: Row) -> Response:
    """A roll's map and grade."""
    with console.database.reading() as db:
        return JSONResponse(roll_report(db, row))


@api.get("/rolls/{row}/heading")
def heading(console: Console, row: Row) -> Response:
    """A roll's name, station, times and size."""
    with console.database.reading() as db:
        return JSONResponse(roll_heading(read_roll(db, row)))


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


def _why_no_answer(console: Parts, station: str, command: RollCommand) -> str | None:
    """A station ignores a command that changes nothing, and does not say why."""
    state = console.listener.states().get(station)
    if state is None or state.status == "unknown":
        return None
    if state.status != "online":
        return f"Station {station} is {state.status}, and did not answer. Check it, and try again."
    with console.database.reading() as db:
        running = (present_roll(db, station, state) or {}).get("name")
    if command.action == "start":
        return (
            f"Roll {running} is running already. Give the next roll another name." if command.roll == running else None
        )
    if running is None:
        return f"Station {station} has no roll to end. It has been ended already."
    if command.roll not in (None, running):
        return f"Roll {command.roll} has ended already. Station {station} is now in roll {running}."
    return None
