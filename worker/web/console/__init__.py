"""The console: pages rendered on the server, which two small scripts keep fresh and in place."""

from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles

from worker.web.console import actions, owner, pages, reference, signing_in, vote
from worker.web.console.rendering import STATIC, error_page

_FOR_PROGRAMS = "/v1/", "/agent/", "/mcp"


def mount(app: FastAPI) -> None:
    for routes in (pages, actions, owner, vote, signing_in, reference):
        app.include_router(routes.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=STATIC))
    as_json: Any = app.exception_handlers[HTTPException]

    @app.exception_handler(404)
    @app.exception_handler(405)
    async def no_such_page(request: Request, error: HTTPException) -> Response:
        from_a_browser = "text/html" in request.headers.get("accept", "")
        if from_a_browser and not request.scope["path"].startswith(_FOR_PROGRAMS):
            return error_page(request, error.status_code, "there is no page at this address")
        reply: Response = await as_json(request, error)
        return reply
