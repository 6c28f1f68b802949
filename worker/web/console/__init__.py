"""The console: pages rendered on the server, which two small scripts keep fresh and in place."""

from fastapi import FastAPI
from starlette.staticfiles import StaticFiles

from worker.web.console import actions, owner, pages, reference, signing_in, vote
from worker.web.console.rendering import STATIC


def mount(app: FastAPI) -> None:
    for routes in (pages, actions, owner, vote, signing_in, reference):
        app.include_router(routes.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=STATIC))
