"""Authentication.

A request made without a key belongs to the "keyless caller". It is allowed only from this machine,
and only until a first key has been made.
"""

import re
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from askrelay.settings import SANDBOX_ONLY
from worker.callers import keys
from worker.callers.keys import KEYLESS, Caller
from worker.errors import Forbidden, Unauthenticated
from worker.web.context import blocking, context
from worker.web.shares import current_caller
from worker.webhooks.addresses import is_loopback

_FORWARDING = re.compile(r"forwarded|via|x-forwarded(-.+)?|x-real-ip|.*(client|connecting)-ip")
_HOST = re.compile(r"(?:\[(.+)\]|([^:]+))(?::\d+)?")
_KEY = HTTPBearer(scheme_name="key", description="From `askrelay keys create`.", auto_error=False)
_MAKE_A_KEY = (
    "make one with `askrelay keys create NAME`, and send it as `Authorization: Bearer KEY`"
)


async def authenticate(request: Request, _: Annotated[object, Depends(_KEY)] = None) -> Caller:
    """The second parameter puts the key in the OpenAPI document."""
    if SANDBOX_ONLY in request.headers and not context(request).db.simulated:
        raise Forbidden(
            "this relay asks real people, and your settings ask for the sandbox: point"
            " ASKRELAY_URL at `askrelay up --sandbox`, or unset ASKRELAY_SANDBOX"
        )
    if "authorization" not in request.headers:
        return await _without_a_key(request)
    if caller := await identify(request, bearer_token(request)):
        return caller
    raise Unauthenticated("this key is not known, or has been revoked")


async def identify(request: Request, key: str | None) -> Caller | None:
    """Looked up for every request, so that revoking a key takes effect at once."""
    caller = await blocking(keys.identify, context(request).db, key)
    current_caller.set(caller)
    return caller


def bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def may_answer(caller: Caller) -> bool:
    """May it speak for the owner?"""
    return caller.admin or caller == KEYLESS


async def _without_a_key(request: Request) -> Caller:
    caller = await identify(request, None)
    if caller is None:
        raise Unauthenticated("a key is needed: send it as `Authorization: Bearer KEY`")
    if not context(request).on_loopback:
        raise Unauthenticated(
            f"this relay listens beyond loopback, so it needs a key: {_MAKE_A_KEY}"
        )
    if sign := _sign_of_remote_origin(request):
        raise Forbidden(f"a request with {sign} needs a key: {_MAKE_A_KEY}")
    return caller


def is_local(request: Request) -> bool:
    """Did it come straight from this machine? A key makes no difference to that."""
    return context(request).on_loopback and not _sign_of_remote_origin(request)


def refuse_other_sites(request: Request) -> None:
    """MCP's specification asks for this even of a request that has a key."""
    origin = request.headers.get("origin")
    ours = f"{context(request).relay.settings.base_url}/".startswith(f"{origin}/")
    if origin is not None and not ours and not is_local(request):
        raise Forbidden("a page on another site may not call this: its Origin is not the relay's")


def _sign_of_remote_origin(request: Request) -> str | None:
    """A proxy, a rebound DNS name or another site's page can each reach a loopback port."""
    headers = request.headers
    if any(_FORWARDING.fullmatch(name) for name in headers):
        return "a forwarding header"
    host = _HOST.fullmatch(headers.get("host", ""))
    if not host or not is_loopback(host[1] or host[2]):
        return "a foreign Host"
    own_origin = f"http://{host[0]}"
    return "a foreign Origin" if headers.get("origin", own_origin) != own_origin else None


Who = Annotated[Caller, Depends(authenticate)]
