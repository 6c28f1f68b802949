"""From a template to a page, with the headers and the error pages that the whole console shares."""

import json
import time
from collections.abc import Callable, Coroutine
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import httpx
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from askrelay import words
from askrelay.outlook import outlook
from worker.errors import DatabaseDown, Refusal, Unauthenticated
from worker.rules.addresses import is_loopback
from worker.rules.state import utc
from worker.web.console import forms, sessions
from worker.web.context import context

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
    page = render(request, "sign_in.html", 401, next=next_path, problem=problem)
    page.headers["WWW-Authenticate"] = "Bearer"
    return page


def ask_path(ask_id: str) -> str:
    return f"/asks/{quote(ask_id, safe='')}"


def list_path(**query: object) -> str:
    return f"/?{urlencode({name: value for name, value in query.items() if value})}".rstrip("?")


class PageRoute(APIRoute):
    """Answers a refusal with a page, where the API would answer with JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_or_explain(request: Request) -> Response:
            try:
                return await handle(request)
            except Unauthenticated:
                here = f"{quote(request.scope['path'])}?{request.url.query}".rstrip("?")
                return sign_in_page(request, here if request.method == "GET" else "/")
            except Refusal as refusal:
                status, message = refusal.status, str(refusal)
            except DatabaseDown as error:
                status, message = 503, str(error)
            except RequestValidationError as error:
                first = error.errors()[0]
                status, message = 422, f"{first['loc'][-1]}: {first['msg']}"
            return render(request, "error.html", status, status=status, message=message)

        return handle_or_explain


def _seconds(moment: datetime | float) -> float:
    return moment.timestamp() if isinstance(moment, datetime) else moment


def _relative(moment: datetime | float) -> str:
    ahead = _seconds(moment) - time.time()
    return f"in {words.span(ahead)}" if ahead > 0 else f"{words.span(-ahead)} ago"


def _soon(moment: datetime) -> str:
    ahead = moment.timestamp() - time.time()
    return f"in {words.span(ahead)}" if ahead >= 1 else "any moment now"


def _without_login(url: str) -> str:
    # Parsed as in validation: `urlsplit` refuses some passwords that httpx takes.
    return str(httpx.URL(url).copy_with(userinfo=b""))


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {
    "ask_path": ask_path,
    "list_path": list_path,
    "static": lambda name: f"/static/{name}?{int((STATIC / name).stat().st_mtime)}",
}
_templates.filters |= {
    "counted": words.counted,
    "grouped": "{:,}".format,
    "outlook": lambda ask, queued=None: outlook(ask, _soon, queued),
    "percent": "{:.0%}".format,
    "pretty": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    "relative": _relative,
    "sentence": lambda text: f"{text[:1].upper()}{text[1:].removesuffix('.')}.",
    "soon": _soon,
    "span": words.span,
    "utc": lambda moment: utc(_seconds(moment)),
    "without_login": _without_login,
}
