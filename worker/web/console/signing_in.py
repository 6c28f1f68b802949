"""Signing in with a key, and out again."""

from fastapi import APIRouter, Request, Response

from worker.web.console import sessions
from worker.web.console.forms import Form, onward
from worker.web.console.paths import redirect
from worker.web.console.rendering import PageRoute, sign_in_page

router = APIRouter(route_class=PageRoute)


@router.post("/sign-in")
async def sign_in(request: Request, form: Form) -> Response:
    response = redirect(request, onward(form))
    if await sessions.begin(request, response, form.get("key", "")):
        return response
    problem = "This key is not known, or has been revoked."
    return sign_in_page(request, onward(form), problem)


@router.post("/sign-out")
async def sign_out(request: Request, form: Form) -> Response:
    response = redirect(request, onward(form))
    await sessions.end(request, response)
    return response
