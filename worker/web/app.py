"""The web app, put together."""

from importlib.metadata import version

from fastapi import FastAPI
from starlette.routing import Route

from worker.web import agent, asks, console, events, metrics, openapi, probes, recall, votes
from worker.web.context import Context
from worker.web.mcp.endpoint import Endpoint
from worker.web.paths import PlainPaths
from worker.web.replies import handle_errors


def create_app(context: Context) -> FastAPI:
    app = FastAPI(
        title="askrelay",
        summary="Ask people a question once, and get exactly one verdict, on time.",
        version=version("askrelay"),
        openapi_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context = context
    app.add_middleware(PlainPaths, router=app.router, prefix=context.relay.settings.path_prefix)
    handle_errors(app)
    for routes in (asks, votes, recall, events, agent, probes, metrics):
        app.include_router(routes.router, responses=openapi.ERRORS)
    console.mount(app)
    app.router.routes.append(Route("/mcp", Endpoint(), include_in_schema=False))
    return app
