"""Who is at the console. A session is a signed cookie, so every web process can check it.

It is signed with the hash of the caller's key. The browser therefore never holds the key, and
revoking or rotating the key ends all of its sessions.
"""

import hmac
import re
import time
from typing import Annotated

from fastapi import Depends, Request, Response

from worker.store import sessions
from worker.store.callers import Caller
from worker.web.access import authenticate
from worker.web.context import blocking, context

SESSION_SECONDS = 12 * 3600

_SESSION = re.compile(r"([0-9]{1,9})\.([0-9]{1,12})\.[0-9a-f]{64}")


async def viewer(request: Request) -> Caller:
    """The API's own rule, with a session standing in for the header."""
    signed_in = "authorization" not in request.headers and await _session_holder(request)
    caller = request.state.caller = signed_in or await authenticate(request)
    return caller


Viewer = Annotated[Caller, Depends(viewer)]


async def begin(request: Request, response: Response, key: str) -> bool:
    ctx = context(request)
    if not (caller := await ctx.identify(key)):
        return False
    holder = await blocking(sessions.key_holder, ctx.db, caller.number)
    # Looked up again, since the key may have been rotated before its hash was read.
    if not (holder and await ctx.identify(key)):
        return False
    session = _signed(caller.number, int(time.time()) + SESSION_SECONDS, holder[1])
    set_cookie(request, response, "session", session)
    return True


def end(request: Request, response: Response) -> None:
    response.delete_cookie(_name(request, "session"))


def cookie(request: Request, kind: str) -> str:
    return request.cookies.get(_name(request, kind), "")


def set_cookie(request: Request, response: Response, kind: str, value: str) -> None:
    # A proxy ends TLS before us, so only the headers can say that the browser used it.
    said = request.headers.get("origin") or request.headers.get("x-forwarded-proto", "")
    response.set_cookie(_name(request, kind), value, httponly=True, secure=said.startswith("https"))


async def _session_holder(request: Request) -> Caller | None:
    session = _SESSION.fullmatch(cookie(request, "session"))
    if not session or int(session[2]) < time.time():
        return None
    number, until = int(session[1]), int(session[2])
    holder = await blocking(sessions.key_holder, context(request).db, number)
    genuine = holder and hmac.compare_digest(session[0], _signed(number, until, holder[1]))
    return holder[0] if holder and genuine else None


def _signed(number: int, until: int, key_hash: str) -> str:
    claim = f"{number}.{until}"
    return f"{claim}.{hmac.digest(key_hash.encode(), claim.encode(), 'sha256').hex()}"


def _name(request: Request, kind: str) -> str:
    # Browsers share cookies between ports, and a sandbox often runs beside a live relay.
    mode = "sandbox" if context(request).db.simulated else "live"
    return f"askrelay_{mode}_{kind}"
