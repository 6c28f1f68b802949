"""The console: pages rendered on the server, which one small script keeps up to date."""

from fastapi import FastAPI
from starlette.staticfiles import StaticFiles

from worker.web.console import actions, pages, reference, signing_in
from worker.web.console.rendering import STATIC


def mount(app: FastAPI) -> None:
    for routes in (pages, actions, signing_in, reference):
        app.include_router(routes.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=STATIC))
