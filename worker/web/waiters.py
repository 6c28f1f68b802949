"""Requests that wait for a verdict or an event. One task watches the database for all of them."""

import asyncio
import math
from contextlib import suppress
from typing import Any

from starlette.requests import ClientDisconnect, Request

from askrelay.models import Ask
from worker.db.database import Database
from worker.errors import DatabaseDown
from worker.memory import listing
from worker.web.shares import Room
from worker.webhooks import events

CHECK_SECONDS = 0.05


class Waiters:
    def __init__(self, db: Database, most: int) -> None:
        self._db = db
        self._room = Room(most or math.inf, "too many requests are waiting (ASKRELAY_MAX_WAITING)")
        self._waiting: dict[asyncio.Future[Ask | None], str | int] = {}
        """Each waits for the ask with an id, or for the feed to pass a position."""
        self._unchecked: set[str] = set()
        self._watcher: asyncio.Task[None] | None = None
        self.closing = False

    async def settled(self, request: Request, ask_id: str, seconds: float) -> Ask | None:
        """The ask as soon as it settles, or None once the time is up or the server is stopping."""
        with self._room.taken(1):
            self._unchecked.add(ask_id)
            return await self._wait(request, ask_id, seconds)

    async def any_event(self, request: Request, after: int, seconds: float) -> None:
        """Return once the feed has passed this position, with whoever's event it may be."""
        with self._room.taken(1):
            await self._wait(request, after, seconds)

    async def _wait(self, request: Request, wanted: str | int, seconds: float) -> Ask | None:
        future: asyncio.Future[Ask | None] = asyncio.get_running_loop().create_future()
        self._waiting[future] = wanted
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        hung_up = asyncio.create_task(_until_hung_up(request))
        try:
            ends: list[asyncio.Future[Any]] = [future, hung_up]
            await asyncio.wait(ends, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if hung_up.done():
                raise ClientDisconnect
            return future.result() if future.done() else None
        finally:
            hung_up.cancel()
            del self._waiting[future]

    def close(self) -> None:
        """End every wait. Safe to call from any thread."""
        self.closing = True

    async def _watch(self) -> None:
        position = -1
        while self._waiting:
            await asyncio.sleep(CHECK_SECONDS)
            fresh, self._unchecked = self._unchecked, set()
            found: dict[str, Ask] = {}
            with suppress(DatabaseDown):
                # Settling makes an event, so with no new event only new waiters need a check.
                since, position = position, -1
                head = await asyncio.to_thread(events.feed_position, self._db)
                everyone = {it for it in self._waiting.values() if isinstance(it, str)}
                if ids := fresh if head == since else everyone:
                    settled = await asyncio.to_thread(listing.settled_among, self._db, ids)
                    found = {ask.id: ask for ask in settled}
                position = head
            for future, wanted in self._waiting.items():
                ready = wanted in found if isinstance(wanted, str) else position > wanted
                if (ready or self.closing) and not future.done():
                    future.set_result(found.get(str(wanted)))


async def _until_hung_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
