"""Running an ASGI app: the relay's own, the sandbox, or the webhook listener."""

import asyncio
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import FrameType

import uvicorn
from starlette.types import ASGIApp

from worker.errors import SetupError
from worker.ops.connections import GuardedProtocol
from worker.settings import local_url

BACKLOG = 4096
GRACE_SECONDS = 5
KEEP_ALIVE_SECONDS = 620
"""A load balancer keeps an idle connection for up to 600 s, and answers 502 if we close first."""
UNREAD_SECONDS = 60


class QuietServer(uvicorn.Server):
    """Is woken to stop, where uvicorn looks ten times a second, which is most of an idle server."""

    _wake: Callable[[], object] | None = None

    async def main_loop(self) -> None:
        woken = asyncio.Event()
        self._wake = partial(asyncio.get_running_loop().call_soon_threadsafe, woken.set)
        while not await self.on_tick(0):  # Tick 0 renews the Date header.
            with suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), 1)
        self._wake = None

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        wake = self._wake
        super().handle_exit(sig, frame)
        if wake:
            wake()


def listen_on(host: str, port: int) -> socket.socket:
    """Bind before anything else starts, so that a taken port stops the start cleanly."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        address = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
        sock = socket.create_server(address, family=family, backlog=BACKLOG)
    except (socket.gaierror, UnicodeError):
        raise SetupError(f"cannot listen on {host!r}: it is not a known host or address") from None
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        raise SetupError(
            f"cannot listen on {host}:{port}: {reason}; choose another --host or --port"
        ) from None
    if sys.platform == "linux":
        # Connections inherit this, which drops one whose client has stopped reading its reply.
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, UNREAD_SECONDS * 1000)
    return sock


def url_of(sock: socket.socket) -> str:
    return local_url(*sock.getsockname()[:2])


def serve(app: ASGIApp, sock: socket.socket) -> None:
    """Serve until SIGTERM or SIGINT, then return."""
    server = _server(app)
    # Having shut down, uvicorn raises the signal again, at whatever handler it found in place.
    before = {
        each: signal.signal(each, server.handle_exit) for each in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        server.run([sock])
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


@contextmanager
def serve_in_thread(app: ASGIApp, sock: socket.socket) -> Iterator[str]:
    """Serve for the length of the block. Early connections wait in the socket's backlog."""
    server, url = _server(app), url_of(sock)
    thread = threading.Thread(target=server.run, args=[[sock]], name="http", daemon=True)
    thread.start()
    try:
        yield url
    finally:
        server.handle_exit(signal.SIGTERM, None)
        thread.join()


def _server(app: ASGIApp) -> QuietServer:
    config = uvicorn.Config(
        app,
        backlog=BACKLOG,
        http=GuardedProtocol,
        ws="none",
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    return QuietServer(config)
