"""Running an ASGI app: the relay's own, the sandbox, or the webhook listener."""

import asyncio
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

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

    def __init__(self, app: ASGIApp) -> None:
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
        super().__init__(config)
        self.stopping = threading.Event()

    async def main_loop(self) -> None:
        while not self.stopping.is_set():
            await self.on_tick(0)  # Tick 0 renews the Date header.
            await asyncio.to_thread(self.stopping.wait, 1)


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


def stop_signal() -> threading.Event:
    """An event that SIGTERM and SIGINT set."""
    stop = threading.Event()
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda *_: stop.set())
    return stop


def serve(app: ASGIApp, sock: socket.socket) -> None:
    stop = stop_signal()
    with serve_in_thread(app, sock):
        stop.wait()


@contextmanager
def serve_in_thread(app: ASGIApp, sock: socket.socket) -> Iterator[str]:
    """Serve for the length of the block. Early connections wait in the socket's backlog."""
    server, url = QuietServer(app), url_of(sock)
    thread = threading.Thread(target=server.run, args=[[sock]], name="http", daemon=True)
    thread.start()
    try:
        yield url
    finally:
        server.stopping.set()
        thread.join()
