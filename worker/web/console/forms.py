"""Reading a form, once it is known to come from one of our own pages."""

import hmac
import re
import secrets
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, Request

from worker.errors import Forbidden
from worker.web.bodies import read_bytes
from worker.web.console.sessions import cookie
from worker.web.context import context

MAX_FORM_BYTES = 512 * 1024
"""Room for the longest ask, with every character percent-encoded."""


def csrf_token(request: Request) -> str:
    """What a page puts in its forms and in a cookie. Another site can read neither."""
    held = cookie(request, "csrf")
    return held if re.fullmatch("[0-9a-f]{32}", held) else secrets.token_hex(16)


async def fields(request: Request) -> dict[str, str]:
    body = (await read_bytes(request, MAX_FORM_BYTES)).decode(errors="replace")
    return {name: value.replace("\r\n", "\n").strip() for name, value in parse_qsl(body)}


async def posted(request: Request) -> dict[str, str]:
    if not _from_own_origin(request):
        raise Forbidden("this form was sent from another site")
    form = await fields(request)
    if not hmac.compare_digest(form.get("csrf", "").encode(), csrf_token(request).encode()):
        raise Forbidden("this form is out of date, or cookies are off: reload its page")
    return form


Form = Annotated[dict[str, str], Depends(posted)]


def onward(form: dict[str, str]) -> str:
    """The page that the form names, if that is one of ours."""
    path = form.get("next", "")
    return path if re.fullmatch(r"/(?![/\\])[!-~]*", path) else "/"


def _from_own_origin(request: Request) -> bool:
    """The token alone would not do: a page on another port of this host can set our cookies."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    if (origin := headers.get("origin")) is None:
        return True
    # A proxy may replace the Host header with our own address.
    is_public = f"{context(request).relay.settings.public_url}/".startswith(f"{origin}/")
    return is_public or origin.partition("://")[2] == headers.get("host")
