"""Who is at the console. A session is a signed cookie, so every web process can check it.

It holds the caller's number, signed with the hash of the caller's key. The browser therefore
never holds the key, and revoking or rotating the key ends all of its sessions.
"""

import hashlib
import re
from typing import Annotated

from fastapi import Depends, Request, Response
from itsdangerous import TimestampSigner

from worker.store import callers
from worker.store.callers import Caller
from worker.web.access import authenticate
from worker.web.context import blocking, context

SESSION_SECONDS = 12 * 3600


async def viewer(request: Request) -> Caller:
    """Authenticate as the API does, but accept a session cookie in place of the header."""
    signed_in = "authorization" not in request.headers and await _session_holder(request)
    caller = request.state.caller = signed_in or await authenticate(request)
    return caller


Viewer = Annotated[Caller, Depends(viewer)]


async def begin(request: Request, response: Response, key: str) -> bool:
    if not (caller := await context(request).identify(key)):
        return False
    session = _signer(callers.hash_key(key)).sign(str(caller.number)).decode()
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
    session = cookie(request, "session")
    number = session.partition(".")[0]
    if not re.fullmatch("[0-9]{1,9}", number):
        return None
    if not (found := await blocking(callers.with_key_hash, context(request).db, int(number))):
        return None
    caller, key_hash = found
    return caller if _signer(key_hash).validate(session, SESSION_SECONDS) else None


def _signer(key_hash: str) -> TimestampSigner:
    return TimestampSigner(key_hash, salt="console session", digest_method=hashlib.sha256)


def _name(request: Request, kind: str) -> str:
    # Browsers share cookies between ports, and a sandbox often runs beside a live relay.
    mode = "sandbox" if context(request).db.simulated else "live"
    return f"askrelay_{mode}_{kind}"
