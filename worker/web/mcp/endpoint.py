"""MCP at /mcp. It keeps no sessions, so any web process can serve any request."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TYPE_CHECKING, cast

import httpx
from fastapi import FastAPI, Request
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from askrelay import AsyncClient
from worker.web.access import authenticate, is_local, refuse_other_sites
from worker.web.bodies import MAX_BODY_BYTES, read_bytes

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
        request = Request(scope, receive)
        refuse_other_sites(request)
        await authenticate(request)
        body = await read_bytes(request)
        unread = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        self._wanted.set()
        plain, streaming = await asyncio.shield(self._managers)
        # Only an event stream can carry progress. Any other caller gets one JSON reply.
        takes_a_stream = "text/event-stream" in request.headers.get("accept", "")
        manager = streaming if takes_a_stream and b'"progressToken"' in body else plain
        await manager.handle_request(scope, receive_again, send)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._managers: asyncio.Future[list[StreamableHTTPSessionManager]] = asyncio.Future()
        serving = asyncio.create_task(self._serve())
        try:
            yield
        finally:
            serving.cancel()
            await asyncio.wait([serving])

    async def _serve(self) -> None:
        await self._wanted.wait()
        try:
            plain = await asyncio.to_thread(_session_manager, json_response=True)
            streaming = await asyncio.to_thread(_session_manager, json_response=False)
        except Exception as error:
            self._managers.set_exception(error)
            return
        async with plain.run(), streaming.run():
            self._managers.set_result([plain, streaming])
            await asyncio.Future()


def _session_manager(*, json_response: bool) -> "StreamableHTTPSessionManager":
    from mcp.server.transport_security import TransportSecuritySettings

    from askrelay.mcp.tools import build

    server = build(lambda call: _as_caller(cast(Request, call.request_context.request)))
    server.streamable_http_app(
        stateless_http=True,
        json_response=json_response,
        json_cancel_on_disconnect=True,
        max_request_body_size=MAX_BODY_BYTES,
        # `Endpoint` has already checked Host and Origin.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    return server.session_manager


def _as_caller(request: Request) -> AsyncClient:
    """A client that calls this same app, in process, with no more rights than the request had."""
    passed_on = [pair for pair in request.headers.raw if pair[0] in (b"host", b"authorization")]
    if not is_local(request):
        passed_on.append((b"via", b"mcp"))
    inherited = {name: request.scope.get(name) for name in ("client", "server")}

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        headers = [pair for pair in scope["headers"] if pair[0] != b"host"] + passed_on
        await request.app({**scope, **inherited, "headers": headers}, receive, send)

    transport = httpx.ASGITransport(app, raise_app_exceptions=False)
    return AsyncClient("http://relay", api_key="", retry_for=5, transport=transport)
