"""What the routes share, and how they reach the blocking store from the event loop."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from fastapi import Request

from askrelay.request import AskRequest
from worker.errors import DatabaseDown
from worker.relay import Relay
from worker.store import callers
from worker.store.callers import Caller
from worker.store.intake import Accepted, NewAsks
from worker.web.waiters import Waiters

DATABASE_TIMEOUT_SECONDS = 4.5

Params = ParamSpec("Params")
Result = TypeVar("Result")

_threads = ThreadPoolExecutor(8, thread_name_prefix="store")


class Context:
    def __init__(self, relay: Relay, *, on_loopback: bool) -> None:
        self.relay, self.db = relay, relay.db
        self.on_loopback = on_loopback
        self.waiters = Waiters(relay.db, relay.settings.max_waiting)

    async def identify(self, key: str | None) -> Caller | None:
        """Looked up for every request, so that revoking a key takes effect at once."""
        return await blocking(callers.identify, self.db, key)

    async def enqueue(
        self,
        caller: Caller,
        asks: Sequence[AskRequest],
        *,
        batch: bool = False,
        local: bool = False,
    ) -> list[Accepted]:
        return await blocking(self.relay.enqueue, caller, NewAsks(asks, batch, local=local))


def context(request: Request) -> Context:
    found: Context = request.app.state.context
    return found


async def blocking(
    query: Callable[Params, Result], *args: Params.args, **kwargs: Params.kwargs
) -> Result:
    """A frozen database raises nothing, so stop waiting for it. Work not yet begun is dropped."""
    try:
        async with asyncio.timeout(DATABASE_TIMEOUT_SECONDS):
            return await asyncio.wrap_future(_threads.submit(query, *args, **kwargs))
    except TimeoutError:
        message = f"the database is unavailable: no answer in {DATABASE_TIMEOUT_SECONDS} s"
        raise DatabaseDown(message) from None
