"""One HTTP exchange, bounded in time and size, over connections that are kept for reuse."""

import asyncio
import math
import time
from collections import defaultdict, deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from typing import NamedTuple

import httpx

from worker.errors import SetupError
from worker.rules.timing import MAX_RETRY_AFTER

USER_AGENT = f"askrelay/{version('askrelay')}"
CONNECT_SECONDS = 5
KEEP_ALIVE_SECONDS = 3
"""Under what servers allow, so that a POST does not meet a connection that is closing."""


@dataclass
class Reply:
    """As much as came back. With an `error`, the status and body may be missing or partial."""

    status: int | None = None
    headers: httpx.Headers = field(default_factory=httpx.Headers)
    body: bytes = b""
    error: str | None = None
    connected: bool = True

    def retry_after(self, now: float) -> float | None:
        """Seconds to wait, from `Retry-After` or else from a 429's `X-RateLimit-Reset`."""
        waits = [_seconds_or_date(self.headers.get("retry-after", ""), now)]
        if self.status == httpx.codes.TOO_MANY_REQUESTS:
            waits.append(_number(self.headers.get("x-ratelimit-reset", "")) - now)
        return next((min(wait, MAX_RETRY_AFTER) for wait in waits if wait > 0), None)


class _Idle(NamedTuple):
    transport: httpx.AsyncHTTPTransport
    since: float


class Connections:
    """Use from one event loop.

    Each connection has a transport to itself. httpx's shared pool looks at every connection on
    every request, which costs more than the request once a hundred are open. And a transport,
    unlike a client, keeps no cookies, follows no redirects and inflates no bodies.
    """

    def __init__(self, proxy: str | None = None) -> None:
        try:
            self._tls = httpx.create_ssl_context()
        except OSError as error:
            raise SetupError(f"SSL_CERT_FILE: cannot be read: {error.strerror}") from None
        self._proxy = proxy
        self._idle: defaultdict[Hashable, deque[_Idle]] = defaultdict(deque)
        self._closer: asyncio.Task[None] | None = None

    async def exchange(self, request: httpx.Request, *, deadline: float, max_bytes: int) -> Reply:
        """`deadline`, on the loop's clock, covers the whole call, however slowly bytes come."""
        url = request.url
        peer = url.scheme, url.netloc, request.extensions.get("sni_hostname")
        idle = self._idle[peer]
        transport = idle.pop().transport if idle else self._new_transport()
        request.headers["User-Agent"] = USER_AGENT
        request.extensions["timeout"] = {"connect": CONNECT_SECONDS}
        reply = Reply()
        try:
            async with asyncio.timeout_at(deadline):
                await _read(await transport.handle_async_request(request), reply, max_bytes)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            reply.error, reply.connected = f"no connection: {_describe(error)}", False
        except TimeoutError:
            reply.error = "timed out"
        except (httpx.HTTPError, OSError) as error:
            reply.error = f"the connection broke: {type(error).__name__}"
        self._idle[peer].append(_Idle(transport, time.monotonic()))
        self._closer = self._closer or asyncio.create_task(self._close_unused())
        return reply

    def _new_transport(self) -> httpx.AsyncHTTPTransport:
        return httpx.AsyncHTTPTransport(verify=self._tls, proxy=self._proxy)

    async def _close_unused(self) -> None:
        while self._idle:
            await asyncio.sleep(KEEP_ALIVE_SECONDS / 2)
            too_old = time.monotonic() - KEEP_ALIVE_SECONDS / 2
            for peer, idle in list(self._idle.items()):
                while idle and idle[0].since < too_old:
                    await idle.popleft().transport.aclose()
                if not idle:
                    del self._idle[peer]
        self._closer = None


async def _read(response: httpx.Response, reply: Reply, max_bytes: int) -> None:
    reply.status, reply.headers = response.status_code, response.headers
    body = bytearray()
    try:
        async for chunk in response.aiter_raw():
            body += chunk
            if len(body) > max_bytes:
                break
    finally:
        reply.body = bytes(body[:max_bytes])
        await response.aclose()


def _describe(error: Exception) -> str:
    if isinstance(error, httpx.ConnectTimeout):
        return "timed out"
    return str(error).replace("All connection attempts failed", "refused or unreachable")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _seconds_or_date(text: str, now: float) -> float:
    try:
        return parsedate_to_datetime(text).timestamp() - now
    except (ValueError, OverflowError):
        return _number(text)
