"""The two clients: the same operations, over a connection that awaits and one that blocks."""

import asyncio
import functools
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Concatenate, ParamSpec, Self, TypeVar

import httpx

from askrelay.connection import Connection, key_header, on_this_machine, relay_url
from askrelay.operations import Operations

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
        base = relay_url(url)
        if transport is None and on_this_machine(base):
            transport = httpx.AsyncHTTPTransport()
        http = httpx.AsyncClient(base_url=base, headers=key_header(api_key), transport=transport)
        super().__init__(Connection(http, http.send, asyncio.sleep, timeout, retry_for))
        self._http = http

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _never_suspending(call: Callable[P, T]) -> Callable[P, Awaitable[T]]:
    async def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        return call(*args, **kwargs)

    return wrapper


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
    """Talks to a relay. One client can be shared between threads.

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
        base = relay_url(url)
        # Given a transport, httpx ignores the proxy variables. No proxy can reach our loopback.
        if transport is None and on_this_machine(base):
            transport = httpx.HTTPTransport()
        http = httpx.Client(base_url=base, headers=key_header(api_key), transport=transport)
        send, sleep = _never_suspending(http.send), _never_suspending(time.sleep)
        self._operations = Operations(Connection(http, send, sleep, timeout, retry_for))
        self._http = http

    ask = _blocking(Operations.ask)
    ask_many = _blocking(Operations.ask_many)
    decide = _blocking(Operations.decide)
    get = _blocking(Operations.get)
    wait = _blocking(Operations.wait)
    watch = _iterating(Operations.watch)
    as_settled = _iterating(Operations.as_settled)
    events = _blocking(Operations.events)
    events_of = _blocking(Operations.events_of)
    list = _iterating(Operations.list)
    recall = _blocking(Operations.recall)
    resolve = _blocking(Operations.resolve)
    delete = _blocking(Operations.delete)
    cancel = _blocking(Operations.cancel)
    redeliver = _blocking(Operations.redeliver)
    redeliver_failed = _blocking(Operations.redeliver_failed)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
