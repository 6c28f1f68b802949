"""Who is at the console. The browser holds a random token in a cookie, and never the key."""

import time
from typing import Annotated

from fastapi import Depends, Request, Response

from worker.callers import sessions
from worker.callers.keys import Caller
from worker.web.access import authenticate
from worker.web.console.paths import root
from worker.web.context import blocking, context
from worker.web.shares import current_caller


async def viewer(request: Request) -> Caller:
    """Authenticate as the API does, but accept a session cookie in place of the header."""
    caller = None
    if "authorization" not in request.headers and (token := cookie(request, "session")):
        caller = await blocking(sessions.holder, context(request).db, token, time.time())
    caller = request.state.caller = caller or await authenticate(request)
    current_caller.set(caller)
    return caller


Viewer = Annotated[Caller, Depends(viewer)]


def cookie(request: Request, kind: str) -> str:
    return request.cookies.get(_name(request, kind), "")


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


def _name(request: Request, kind: str) -> str:
    # Browsers share cookies between ports, and a sandbox often runs beside a live relay.
    mode = "sandbox" if context(request).db.simulated else "live"
    return f"askrelay_{mode}_{kind}"
