"""Dividing what a web process has among its callers, so that none can use it all."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from weakref import WeakValueDictionary

from worker.callers.keys import KEYLESS, Caller
from worker.errors import LimitReached

TURN_SECONDS = 4.5

current_caller: ContextVar[Caller | None] = ContextVar("caller", default=None)
"""Whose request this is, once that is known. What it uses comes out of their share."""


class Room:
    """An amount that requests hold for a time. One that does not fit is refused at once."""

    def __init__(self, size: float, refusal: str) -> None:
        self._free, self._refusal = size, refusal
        self._held: Counter[Caller | None] = Counter()

    @contextmanager
    def taken(self, amount: int) -> Iterator[None]:
        """A caller that holds some already may grow to three quarters of what others leave."""
        caller = current_caller.get()
        held, left = self._held[caller], self._free - amount
        # While requests need no key, there is no other caller to leave room for.
        if left < 0 or (caller != KEYLESS and held and held + amount > 3 * left):
            raise LimitReached(self._refusal)
        self._held[caller] += amount
        self._free -= amount
        try:
            yield
        finally:
            self._held[caller] -= amount
            self._free += amount


class Turns:
    """Lets each caller do a few things at once. The rest wait behind those, for a short time."""

    def __init__(self, at_once: int, refusal: str) -> None:
        self._at_once, self._refusal = at_once, refusal
        self._lines: WeakValueDictionary[Caller, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        if (caller := current_caller.get()) is None:
            yield
            return
        line = self._lines.setdefault(caller, asyncio.Semaphore(self._at_once))
        try:
            async with asyncio.timeout(TURN_SECONDS):
                await line.acquire()
        except TimeoutError:
            raise LimitReached(self._refusal) from None
        try:
            yield
        finally:
            line.release()
