"""The console's own addresses. Each goes to the browser with `root` before it."""

from dataclasses import asdict
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from fastapi import Depends, Request
from fastapi.responses import RedirectResponse

from worker.history.listing import Filter
from worker.web.asks import Which
from worker.web.context import context


def root(request: Request) -> str:
    """The path of `ASKRELAY_PUBLIC_URL`, which is empty unless the relay is under a sub-path."""
    return context(request).relay.settings.path_prefix


def redirect(request: Request, path: str) -> RedirectResponse:
    return RedirectResponse(root(request) + path, 303)


class Place(Filter):
    """Where a reader is in the list of asks. An ask's page carries it along, for the way back."""

    def list_path(self, **changes: Any) -> str:
        return f"/{self.query(**changes)}"

    def ask_path(self, ask_id: str, action: str = "") -> str:
        return f"/asks/{quote(ask_id, safe='')}{action and f'/{action}'}{self.query()}"

    def query(self, **changes: Any) -> str:
        query = urlencode({name: it for name, it in (asdict(self) | changes).items() if it})
        return query and f"?{query}"


async def _place(which: Which, for_owner: bool = False) -> Place:
    return Place(which.status, which.search, which.topic, which.cursor, for_owner)


Here = Annotated[Place, Depends(_place)]
