"""What the routes share, and how they reach the blocking store from the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import ParamSpec, TypeVar

from fastapi import Request

from askrelay.request import AskRequest
from worker.callers import keys
from worker.callers.keys import Caller
from worker.db.faults import UNAVAILABLE
from worker.errors import DatabaseDown
from worker.memory.meaning import Meaning
from worker.relay import Relay
from worker.steps.intake import Accepted, NewAsks
from worker.web.shares import Room, Turns
from worker.web.waiters import Waiters

DATABASE_TIMEOUT_SECONDS = 4.5
SECONDS_PER_ASK = 0.03
SECONDS_PER_CHARACTER = 1e-5
"""Text is masked and indexed within the same wait, which must not pass for an outage."""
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
        self._batch_turns = Turns(1, "your earlier batches are still being stored: try again")
        self._one_batch = asyncio.Lock()

    @asynccontextmanager
    async def batch_turn(self) -> AsyncIterator[None]:
        """A parsed batch takes many times its size, so there is one at a time, callers in turn."""
        async with self._batch_turns.turn(), self._one_batch:
            yield

    async def identify(self, key: str | None) -> Caller | None:
        """Looked up for every request, so that revoking a key takes effect at once."""
        return await blocking(keys.identify, self.db, key)

    async def enqueue(
        self,
        caller: Caller,
        asks: Sequence[AskRequest],
        *,
        batch: bool = False,
        local: bool = False,
    ) -> list[Accepted]:
        work = partial(self.relay.enqueue, caller, NewAsks(asks, batch, local=local))
        characters = sum(len(text) for ask in asks for text in (ask.prompt, *(ask.options or ())))
        seconds = SECONDS_PER_ASK * len(asks) + SECONDS_PER_CHARACTER * characters
        return await _in_a_thread(work, DATABASE_TIMEOUT_SECONDS + seconds)


def context(request: Request) -> Context:
    found: Context = request.app.state.context
    return found


async def blocking(
    query: Callable[Params, Result], *args: Params.args, **kwargs: Params.kwargs
) -> Result:
    return await _in_a_thread(partial(query, *args, **kwargs), DATABASE_TIMEOUT_SECONDS)


async def _in_a_thread(work: Callable[[], Result], seconds: float) -> Result:
    """A frozen database raises nothing, so stop waiting for it. The work may yet commit."""
    async with _thread_turns.turn():
        try:
            return await asyncio.wait_for(asyncio.wrap_future(_threads.submit(work)), seconds)
        except TimeoutError:
            raise DatabaseDown(f"{UNAVAILABLE}no answer in {seconds:.1f} s") from None
