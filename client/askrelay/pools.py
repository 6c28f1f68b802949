"""Open connections belong to one process and one event loop, so each of those gets its own."""

import asyncio
import os
from typing import Any, Generic

from askrelay.settings import Http, http_client


class Pools(Generic[Http]):
    """Two processes that read one socket take each other's replies."""

    def __init__(
        self, kind: type[Http], url: str | None, api_key: str | None, transport: Any
    ) -> None:
        self._kind: type[Http] = kind
        self._transport = transport
        self.first: Http = http_client(kind, url, api_key, transport)
        """It builds every request, with the relay's URL and the key."""
        if transport is not None:
            # We cannot make a second of the caller's transport, so it must keep no connection.
            self.first.headers["Connection"] = "close"
        self._unused: list[Http] = [self.first]
        self._used: dict[tuple[int, asyncio.AbstractEventLoop | None], Http] = {}

    def here(self, loop: asyncio.AbstractEventLoop | None = None) -> Http:
        """The pool of this process and this loop."""
        user = os.getpid(), loop
        if pool := self._used.get(user):
            return pool
        # These are dropped and not closed: that needs their loop, or a lock that a fork may hold.
        for pid, other in list(self._used):
            if pid != os.getpid() or (other and other.is_closed()):
                self._used.pop((pid, other), None)
        return self._used.setdefault(user, self._spare())

    def _spare(self) -> Http:
        try:
            return self._unused.pop()
        except IndexError:
            return http_client(self._kind, str(self.first.base_url), "", self._transport)
