"""MCP at /mcp. It keeps no sessions, so any web process can serve any request."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TYPE_CHECKING, cast

import httpx
from fastapi import FastAPI, Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from askrelay import AsyncClient
from worker.web.access import authenticate
from worker.web.bodies import MAX_BODY_BYTES

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager


def mount(app: FastAPI) -> AbstractAsyncContextManager[None]:
    """Add the route. The app's lifespan must enter what is returned."""
    endpoint = Endpoint()
    app.router.routes.append(Route("/mcp", endpoint, include_in_schema=False))
    return endpoint.running()


class Endpoint:
    """Starts on first use: importing the MCP library takes longer than the rest of a start."""

    def __init__(self) -> None:
        self._wanted = asyncio.Event()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await authenticate(Request(scope, receive))
        self._wanted.set()
        manager = await asyncio.shield(self._manager)
        await manager.handle_request(scope, receive, send)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._manager: asyncio.Future[StreamableHTTPSessionManager] = asyncio.Future()
        serving = asyncio.create_task(self._serve())
        try:
            yield
        finally:
            serving.cancel()
            await asyncio.wait([serving])

    async def _serve(self) -> None:
        await self._wanted.wait()
        try:
            manager = await asyncio.to_thread(_session_manager)
        except Exception as error:
            self._manager.set_exception(error)
            return
        async with manager.run():
            self._manager.set_result(manager)
            await asyncio.Future()


def _session_manager() -> "StreamableHTTPSessionManager":
    from mcp.server.transport_security import TransportSecuritySettings

    from askrelay.mcp.tools import build

    server = build(lambda call: _as_caller(cast(Request, call.request_context.request)))
    server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        json_cancel_on_disconnect=True,
        max_request_body_size=MAX_BODY_BYTES,
        # `authenticate` has already checked Host and Origin, by the same rule as for /v1.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    return server.session_manager


def _as_caller(request: Request) -> AsyncClient:
    """A client that calls this same app, in process, with no more rights than the request had."""
    passed_on = [pair for pair in request.headers.raw if pair[0] in (b"host", b"authorization")]
    inherited = {name: request.scope.get(name) for name in ("client", "server")}

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        headers = [pair for pair in scope["headers"] if pair[0] != b"host"] + passed_on
        await request.app({**scope, **inherited, "headers": headers}, receive, send)

    transport = httpx.ASGITransport(app, raise_app_exceptions=False)
    return AsyncClient("http://relay", api_key="", retry_for=5, transport=transport)
