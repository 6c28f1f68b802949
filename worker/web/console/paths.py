"""The console's own addresses. Each goes to the browser with `root` before it."""

from dataclasses import asdict
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from fastapi import Depends, Query, Request
from fastapi.responses import RedirectResponse

from askrelay.models import Status
from askrelay.request import Folded
from worker.memory.listing import Filter
from worker.web.asks import NO_NUL, Topic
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


async def _place(
    status: Annotated[Status | None, Folded, Query()] = None,
    search: Annotated[str, Query(max_length=200, pattern=NO_NUL)] = "",
    topic: Topic = None,
    for_owner: bool = False,
    cursor: Annotated[int | None, Query(ge=0, lt=10**18)] = None,
) -> Place:
    return Place(status, search.strip(), (topic or "").strip(), cursor, for_owner)


Here = Annotated[Place, Depends(_place)]
