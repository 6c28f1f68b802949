"""Requests that wait for a verdict or an event. One task watches the database for all of them."""

import asyncio
import math
from contextlib import suppress
from typing import Any

from starlette.requests import ClientDisconnect, Request

from askrelay.models import Ask
from worker.db.database import Database
from worker.errors import DatabaseDown
from worker.history import listing
from worker.web.shares import Room
from worker.webhooks import events

CHECK_SECONDS = 0.05


class Waiters:
    def __init__(self, db: Database, most: int) -> None:
        self._db = db
        self._room = Room(most or math.inf, "too many requests are waiting (ASKRELAY_MAX_WAITING)")
        self._waiting: dict[asyncio.Future[Ask | None], str | int] = {}
        self._watcher: asyncio.Task[None] | None = None
        self.closing = False

    async def wait(self, request: Request, wanted: str | int, seconds: float) -> Ask | None:
        """Wait for the ask with this id to settle, or for the feed to pass this position.

        Returns the ask if it has settled. The wait also ends when the server is stopping.
        """
        with self._room.taken(1):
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
        position, checked = -1, set[asyncio.Future[Ask | None]]()
        while self._waiting:
            await asyncio.sleep(CHECK_SECONDS)
            found: dict[str, Ask] = {}
            with suppress(DatabaseDown):
                head = await asyncio.to_thread(events.feed_position, self._db)
                waiting = self._waiting.copy()
                # Settling makes an event, so with no new event only new waiters need a check.
                due = waiting.keys() - checked if head == position else waiting
                if ids := {it for it in map(waiting.get, due) if isinstance(it, str)}:
                    settled = await asyncio.to_thread(listing.settled_among, self._db, ids)
                    found = {ask.id: ask for ask in settled}
                position, checked = head, set(waiting)
            for future, wanted in self._waiting.items():
                ready = wanted in found if isinstance(wanted, str) else position > wanted
                if (ready or self.closing) and not future.done():
                    future.set_result(found.get(str(wanted)))


async def _until_hung_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
