"""From a template to a page, with the headers and the error pages that the whole console shares."""

import time
from pathlib import Path
from urllib.parse import quote, urlsplit

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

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
    """A reader who is not signed in gets the form for that, which leads back to their page."""
    if status != 401:
        return render(request, "error.html", status, status=status, message=message)
    path = request.scope["path"]
    if request.method == "POST":
        path = path.rpartition("/")[0] if path.startswith("/asks/") else "/"
    return sign_in_page(request, f"{quote(path)}?{request.url.query}".rstrip("?"))


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= FILTERS
_templates.globals["static"] = lambda name: f"/static/{name}?{int((STATIC / name).stat().st_mtime)}"
