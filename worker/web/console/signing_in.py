"""Signing in with a key, and out again."""

import time

from fastapi import APIRouter, Request, Response

from worker.callers import sessions
from worker.web.access import identify
from worker.web.console.forms import Form, onward
from worker.web.console.paths import redirect
from worker.web.console.rendering import sign_in_page
from worker.web.console.sessions import cookie, set_cookie
from worker.web.context import blocking, context

router = APIRouter()


@router.post("/sign-in")
async def sign_in(request: Request, form: Form) -> Response:
    if not await identify(request, key := form.get("key", "")):
        return sign_in_page(request, onward(form), "This key is not known, or has been revoked.")
    token = await blocking(sessions.begin, context(request).db, key, time.time())
    response = redirect(request, onward(form))
    set_cookie(request, response, "session", token)
    return response


@router.post("/sign-out")
async def sign_out(request: Request, form: Form) -> Response:
    await blocking(sessions.end, context(request).db, cookie(request, "session"))
    response = redirect(request, onward(form))
    set_cookie(request, response, "session", "", seconds=0)
    return response
