"""What the routes share, and how they reach the blocking store from the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from fastapi import Request

from worker.db.faults import UNAVAILABLE, TimedOut
from worker.errors import DatabaseDown, LimitReached
from worker.history.meaning import Meaning
from worker.relay import Relay
from worker.web.shares import Room, Turns
from worker.web.waiters import Waiters

THREAD_WAIT_SECONDS = 4.5
THREADS = 8
UPLOAD_BYTES = 64 * 1024 * 1024

Params = ParamSpec("Params")
Result = TypeVar("Result")

_threads = ThreadPoolExecutor(THREADS, thread_name_prefix="store")
_thread_turns = Turns(THREADS // 2, "you have too many requests under way: send fewer at once")


class Context:
    def __init__(self, relay: Relay, *, on_loopback: bool) -> None:
        self.relay, self.db = relay, relay.db
        self.on_loopback = on_loopback
        self.waiters = Waiters(relay.db, relay.settings.max_waiting)
        self.meaning = Meaning(relay.db, relay.settings.recall_model)
        self.uploads = Room(UPLOAD_BYTES, "too much is being uploaded at once: try again shortly")
        self.batches = Turns(1, "your earlier batches are still being stored: try again")


def context(request: Request) -> Context:
    found: Context = request.app.state.context
    return found


async def blocking(
    query: Callable[Params, Result], *args: Params.args, **kwargs: Params.kwargs
) -> Result:
    """Work that has begun is awaited: only the database's own checks can tell slow from down."""
    async with _thread_turns.turn():
        work = _threads.submit(query, *args, **kwargs)
        result = asyncio.wrap_future(work)
        await asyncio.wait([result], timeout=THREAD_WAIT_SECONDS)
        if work.cancel():
            raise DatabaseDown(f"{UNAVAILABLE}earlier requests are still waiting for it")
        try:
            return await result
        except TimedOut as error:
            raise LimitReached(str(error)) from None
