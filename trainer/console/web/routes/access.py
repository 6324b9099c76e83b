"""Signing in and out."""

from typing import Annotated

from fastapi import APIRouter, Body, Response
from fastapi.responses import JSONResponse

from trainer.console.web.guard import COOKIE, cookie_for, refusal, same_secret
from trainer.console.web.parts import Console

SIGNED_IN_S = 30 * 86400

api = APIRouter()


@api.post("/sign-in")
def sign_in(console: Console, token: Annotated[str, Body(embed=True)]) -> Response:
    """Trade the token for a cookie."""
    if not (console.config.token and same_secret(token.strip(), console.config.token)):
        return refusal(401, "That is not the token. It is in the file that --token-file names.")
    response = JSONResponse({})
    response.set_cookie(COOKIE, cookie_for(console.config.token), SIGNED_IN_S, httponly=True, samesite="strict")
    return response


@api.post("/sign-out")
def sign_out() -> Response:
    """Take the cookie from this browser."""
    response = JSONResponse({})
    response.delete_cookie(COOKIE, httponly=True, samesite="strict")
    return response
