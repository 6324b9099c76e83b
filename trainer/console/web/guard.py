"""Who may ask: this machine or the holder of the token, and never another web page."""

import hmac
import re

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trainer.console.config import is_loopback

COOKIE = "beltsight"
SIGN_IN_PATH = "/api/sign-in"
MAX_BODY_BYTES = 64 * 1024
MAX_UPLOAD_BYTES = 64 * 2**20
MAX_VIDEO_BYTES = 4096 * 2**20
_UPLOAD_PATH = re.compile(r"/api/products/\d+/(photo|video)s")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def refusal(status: int, message: str) -> JSONResponse:
    """The one form in which the API says no."""
    return JSONResponse({"error": message}, status)


def same_secret(given: str, secret: str) -> bool:
    """Compare in constant time."""
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def cookie_for(token: str) -> str:
    """What a browser keeps in place of the token."""
    return hmac.new(token.encode(), b"beltsight console cookie", "sha256").hexdigest()


class Guard:
    """Middleware. The page's own files hold no records, and need no token."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update({name: value for name, value in _HEADERS.items() if name not in headers})
            await send(message)

        await (self._check(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _check(self, request: Request) -> JSONResponse | None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "")
        # Another site can point its own name at 127.0.0.1, and would then count as this page's origin.
        if self._token is None and not is_loopback(re.sub(r":\d+$", "", host).strip("[]").lower()):
            return refusal(403, "Open the console at 127.0.0.1 or localhost, or start it with --token-file.")
        if not path.startswith("/api/"):
            return None
        own_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        if not own_origin or headers.get("sec-fetch-site") not in (None, "none", "same-origin"):
            return refusal(403, "Another web page cannot use the console. Open the console's own page.")
        if self._token and path != SIGN_IN_PATH and not _has_token(request, self._token):
            return refusal(401, "Sign in with the console's token, or send it as `Authorization: Bearer TOKEN`.")
        if request.method in ("GET", "HEAD"):
            return None
        if request.method == "PUT" and (upload := _UPLOAD_PATH.fullmatch(path)):  # no form can PUT
            limit = MAX_VIDEO_BYTES if upload[1] == "video" else MAX_UPLOAD_BYTES
            advice = f"Send a {upload[1]} of at most {limit >> 20} MB, with its Content-Length."
            return refusal(413, advice) if _is_larger(request, limit) else None
        # A form on another page cannot send this type, and a script there would have to ask first.
        if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            return refusal(415, "Send JSON, with `Content-Type: application/json`.")
        if _is_larger(request, MAX_BODY_BYTES):
            return refusal(413, f"Send a body of at most {MAX_BODY_BYTES} bytes, with its Content-Length.")
        return None


def _is_larger(request: Request, limit: int) -> bool:
    return "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > limit


def _has_token(request: Request, token: str) -> bool:
    bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
    return same_secret(bearer, token) or same_secret(request.cookies.get(COOKIE, ""), cookie_for(token))
