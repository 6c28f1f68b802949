"""From a template to a page, with the headers and the error pages that the whole console shares."""

import time
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from worker.errors import Refusal, SetupError, Unauthenticated
from worker.web.console import forms, sessions
from worker.web.console.filters import FILTERS
from worker.web.console.paths import root
from worker.web.context import context
from worker.webhooks.addresses import is_loopback

STATIC = Path(__file__).with_name("static")

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
        " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def render(request: Request, template: str, status_code: int = 200, **values: object) -> Response:
    relay, token = context(request).relay, forms.csrf_token(request)
    sandbox = relay.settings.service_url
    html = _templates.get_template(template).render(
        caller=getattr(request.state, "caller", None),
        csrf=token,
        now=time.time(),
        root=root(request),
        simulated=relay.db.simulated,
        sandbox_url=relay.db.simulated
        and is_loopback(urlsplit(sandbox).hostname or "")
        and sandbox,
        **values,
    )
    response = HTMLResponse(html, status_code, HEADERS)
    if token != sessions.cookie(request, "csrf"):
        sessions.set_cookie(request, response, "csrf", token)
    return response


def sign_in_page(request: Request, next_path: str, problem: str | None = None) -> Response:
    lost = request.method == "POST" and not problem
    page = render(request, "sign_in.html", 401, next=next_path, problem=problem, lost=lost)
    page.headers["WWW-Authenticate"] = "Bearer"
    return page


def error_page(request: Request, status: int, message: str) -> Response:
    return render(request, "error.html", status, status=status, message=message)


class PageRoute(APIRoute):
    """Answers a refusal with a page, where the API would answer with JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_or_explain(request: Request) -> Response:
            try:
                return await handle(request)
            except Unauthenticated:
                here = f"{quote(request.scope['path'])}?{request.url.query}".rstrip("?")
                # A GET of a form's address leads to the form's page, but an event has no page.
                return sign_in_page(request, "/" if here.startswith("/events") else here)
            except Refusal as refusal:
                status, message = refusal.status, str(refusal)
            except SetupError as error:
                status, message = 503, str(error)
            except RequestValidationError as error:
                name, why = error.errors()[0]["loc"][1], error.errors()[0]["msg"]
                status, message = 422, f"this address has a `{name}` that cannot be used. {why}"
            return error_page(request, status, message)

        return handle_or_explain


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= FILTERS
_templates.globals["static"] = lambda name: f"/static/{name}?{int((STATIC / name).stat().st_mtime)}"
