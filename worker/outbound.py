"""One HTTP exchange, bounded in time and size."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from importlib.metadata import version

import httpx

from worker.asks.timing import MAX_RETRY_AFTER
from worker.errors import SetupError

USER_AGENT = f"askrelay/{version('askrelay')}"
CONNECT_SECONDS = 5
TICKS = 40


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


class Http:
    """Each call has a transport, and so a connection, of its own.

    Calls are usually many seconds apart, which no idle connection outlasts, and a POST on a
    connection that the server is just closing would have an unknown outcome. A transport, unlike
    a client, keeps no cookies, follows no redirects and inflates no bodies. And httpx's shared
    pool looks at every connection on every request, which in a batch costs more than connecting.
    """

    def __init__(self, proxy: str | None = None) -> None:
        try:
            self._tls = httpx.create_ssl_context()
        except OSError as error:
            raise SetupError(f"SSL_CERT_FILE: cannot be read: {error.strerror}") from None
        self._proxy = proxy

    async def exchange(self, request: httpx.Request, *, deadline: float, max_bytes: int) -> Reply:
        """`deadline`, on the loop's clock, covers the whole call, however slowly bytes come."""
        request.headers["User-Agent"] = USER_AGENT
        request.extensions["timeout"] = {"connect": CONNECT_SECONDS}
        transport = httpx.AsyncHTTPTransport(verify=self._tls, proxy=self._proxy)
        reply = Reply()
        try:
            async with transport, time_limit(deadline):
                await _read(await transport.handle_async_request(request), reply, max_bytes)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            reply.error, reply.connected = f"no connection: {str(error) or 'timed out'}", False
        except TimeoutError:
            reply.error = "timed out"
        except (httpx.HTTPError, OSError) as error:
            reply.error = f"the connection broke: {type(error).__name__}"
        return reply


@asynccontextmanager
async def time_limit(deadline: float) -> AsyncIterator[None]:
    """Like `asyncio.timeout_at`, but time in which this process stood still does not count.

    When a laptop wakes, an overdue timer fires before the reply that is waiting has been read.
    Here the time is counted off in ticks, and a sleep of any length uses up only one.
    """
    loop = asyncio.get_running_loop()
    tick = (deadline - loop.time()) / TICKS

    async def count_down(timeout: asyncio.Timeout) -> None:
        for _ in range(TICKS):
            await asyncio.sleep(tick)
        timeout.reschedule(loop.time())

    async with asyncio.timeout(None) as timeout:
        counting = asyncio.create_task(count_down(timeout))
        try:
            yield
        finally:
            counting.cancel()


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
