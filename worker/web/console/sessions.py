"""Who is at the console. The browser holds a random token in a cookie, and never the key."""

import time
from typing import Annotated

from fastapi import Depends, Request, Response
from starlette.requests import cookie_parser

from worker.callers import sessions
from worker.callers.keys import Caller
from worker.web.access import admitted, authenticate
from worker.web.console.paths import root
from worker.web.context import blocking, context


async def viewer(request: Request) -> Caller:
    """Authenticate as the API does, but accept a session cookie in place of the header."""
    signed_in = "authorization" not in request.headers and await _session_holder(request)
    caller = request.state.caller = (
        admitted(signed_in) if signed_in else await authenticate(request)
    )
    return caller


Viewer = Annotated[Caller, Depends(viewer)]


async def begin(request: Request, response: Response, key: str) -> bool:
    if not await context(request).identify(key):
        return False
    token = await blocking(sessions.begin, context(request).db, key, time.time())
    set_cookie(request, response, "session", token)
    return True


async def end(request: Request, response: Response) -> None:
    await blocking(sessions.end, context(request).db, cookie(request, "session"))
    response.delete_cookie(_name(request, "session"), path=root(request) or "/")


def cookie(request: Request, kind: str) -> str:
    # A relay that has moved under a path is also sent its old cookie. Browsers put the one with
    # the longer path first, and the parser keeps the last.
    sent = ";".join(request.headers.getlist("cookie")).split(";")
    return cookie_parser(";".join(reversed(sent))).get(_name(request, kind), "")


def set_cookie(
    request: Request, response: Response, kind: str, value: str, seconds: int | None = None
) -> None:
    # A proxy ends TLS before us, so only the headers can say that the browser used it.
    said = request.headers.get("origin") or request.headers.get("x-forwarded-proto", "")
    response.set_cookie(
        _name(request, kind),
        value,
        max_age=seconds,
        path=root(request) or "/",
        httponly=True,
        secure=said.startswith("https"),
    )


async def _session_holder(request: Request) -> Caller | None:
    if not (token := cookie(request, "session")):
        return None
    return await blocking(sessions.holder, context(request).db, token, time.time())


def _name(request: Request, kind: str) -> str:
    # Browsers share cookies between ports, and a sandbox often runs beside a live relay.
    mode = "sandbox" if context(request).db.simulated else "live"
    return f"askrelay_{mode}_{kind}"
