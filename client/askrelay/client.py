"""The two clients: the same operations, over a connection that awaits and one that blocks."""

import asyncio
import functools
import math
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from typing import Concatenate, ParamSpec, Self, TypeVar

import httpx

from askrelay.connection import Connection
from askrelay.operations import Operations
from askrelay.pools import Pools

P = ParamSpec("P")
T = TypeVar("T")


class AsyncClient(Operations):
    """Talks to a relay from asyncio code. It takes the same arguments as `Client`."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 30,
        retry_for: float = 30,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._pools = Pools(httpx.AsyncClient, url, api_key, transport)
        send = functools.partial(_send_async, self._pools)
        super().__init__(Connection(self._pools.first, send, asyncio.sleep, timeout, retry_for))

    async def close(self) -> None:
        await self._pools.here(asyncio.get_running_loop()).aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


async def _send_async(
    pools: Pools[httpx.AsyncClient], request: httpx.Request, seconds: float
) -> httpx.Response:
    http = pools.here(asyncio.get_running_loop())
    return await asyncio.wait_for(http.send(request), None if seconds == math.inf else seconds)


async def _send_blocking(
    pools: Pools[httpx.Client], request: httpx.Request, seconds: float
) -> httpx.Response:
    """httpx times each read, not a name look-up or a whole reply. A thread can be left behind."""
    http = pools.here()
    if seconds == math.inf:
        return http.send(request)
    reply: Future[httpx.Response] = Future()

    def send() -> None:
        try:
            reply.set_result(http.send(request))
        except Exception as error:
            reply.set_exception(error)

    # An executor's thread would keep the program from exiting.
    threading.Thread(target=send, name="askrelay-request", daemon=True).start()
    return reply.result(seconds)


async def _sleep_blocking(seconds: float) -> None:
    time.sleep(seconds)


def _finish(work: Awaitable[T]) -> T:
    """Over a blocking connection an operation never suspends, so it needs no event loop."""
    try:
        next(work.__await__())
    except StopIteration as finished:
        result: T = finished.value
        return result
    raise AssertionError("an operation awaited something other than its connection")


def _blocking(
    operation: Callable[Concatenate[Operations, P], Awaitable[T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(operation)
    def method(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return _finish(operation(client._operations, *args, **kwargs))

    return method


def _iterating(
    operation: Callable[Concatenate[Operations, P], AsyncIterator[T]],
) -> Callable[Concatenate["Client", P], Iterator[T]]:
    @functools.wraps(operation)
    def method(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        items = operation(client._operations, *args, **kwargs)
        while True:
            try:
                yield _finish(anext(items))
            except StopAsyncIteration:
                return

    return method


class Client:
    """Talks to a relay. One client can be shared between threads, and used after a fork.

    `url` and `api_key` default to `ASKRELAY_URL` and `ASKRELAY_API_KEY`. `timeout` bounds the wait
    for one reply, and a call that meets an outage is tried again for `retry_for` seconds.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 30,
        retry_for: float = 30,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._pools = pools = Pools(httpx.Client, url, api_key, transport)
        send, sleep = functools.partial(_send_blocking, pools), _sleep_blocking
        self._operations = Operations(Connection(pools.first, send, sleep, timeout, retry_for))

    ask = _blocking(Operations.ask)
    ask_many = _blocking(Operations.ask_many)
    decide = _blocking(Operations.decide)
    get = _blocking(Operations.get)
    wait = _blocking(Operations.wait)
    watch = _iterating(Operations.watch)
    as_settled = _iterating(Operations.as_settled)
    events = _blocking(Operations.events)
    follow = _iterating(Operations.follow)
    events_of = _blocking(Operations.events_of)
    list = _iterating(Operations.list)
    recall = _blocking(Operations.recall)
    report = _blocking(Operations.report)
    runoff = _blocking(Operations.runoff)
    resolve = _blocking(Operations.resolve)
    correct = _blocking(Operations.correct)
    delete = _blocking(Operations.delete)
    cancel = _blocking(Operations.cancel)
    redeliver = _blocking(Operations.redeliver)
    redeliver_failed = _blocking(Operations.redeliver_failed)

    def close(self) -> None:
        self._pools.here().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
