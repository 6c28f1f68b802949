"""MCP at /mcp. It keeps no sessions, so any web process can serve any request."""

import asyncio
from functools import cache
from typing import TYPE_CHECKING, cast

import httpx
from fastapi import Request
from starlette.types import Message, Receive, Scope, Send

from askrelay import AsyncClient
from worker.web.access import authenticate, is_local, refuse_other_sites
from worker.web.bodies import read_bytes

if TYPE_CHECKING:
    from mcp.server import MCPServer
    from mcp.server.transport_security import TransportSecuritySettings


class Endpoint:
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        refuse_other_sites(request)
        await authenticate(request)
        body = await read_bytes(request)
        unread = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        # Only an event stream can carry progress. Any other caller gets one JSON reply.
        takes_a_stream = "text/event-stream" in request.headers.get("accept", "")
        server, security = await asyncio.to_thread(_server)
        # This makes a new session manager, which serves this request alone.
        server.streamable_http_app(
            stateless_http=True,
            json_response=not (takes_a_stream and b'"progressToken"' in body),
            json_cancel_on_disconnect=True,
            transport_security=security,
        )
        manager = server.session_manager
        async with manager.run():
            await manager.handle_request(scope, receive_again, send)


@cache
def _server() -> "tuple[MCPServer, TransportSecuritySettings]":
    """Made on first use: importing the MCP library takes longer than the rest of a start."""
    from mcp.server.transport_security import TransportSecuritySettings

    from askrelay.mcp.tools import build

    server = build(lambda call: _as_caller(cast(Request, call.request_context.request)))
    # `Endpoint` checks Host and Origin itself.
    return server, TransportSecuritySettings(enable_dns_rebinding_protection=False)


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
