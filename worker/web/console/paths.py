"""The console's own addresses. Each goes to the browser with `root` before it."""

from collections.abc import Sequence
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from fastapi import Depends, Query, Request
from fastapi.responses import RedirectResponse

from askrelay.models import Model, Status
from askrelay.request import Folded
from worker.web.asks import NO_NUL, Topic
from worker.web.context import context

Cursor = Annotated[int, Query(ge=0, lt=10**18)]


def root(request: Request) -> str:
    """The path of `ASKRELAY_PUBLIC_URL`, which is empty unless the relay is under a sub-path."""
    return context(request).relay.settings.path_prefix


def redirect(request: Request, path: str) -> RedirectResponse:
    return RedirectResponse(root(request) + path, 303)


class Place(Model):
    """Where a reader is in the list of asks. An ask's page carries it along, for the way back."""

    status: Status | None = None
    search: str = ""
    topic: str = ""
    cursor: Sequence[int] = ()
    """That of each page after the first, up to this one, so that "Newer" can step back."""

    def list_path(self, **changes: Any) -> str:
        return f"/{self.model_copy(update=changes).query()}"

    def ask_path(self, ask_id: str, action: str = "") -> str:
        return f"/asks/{quote(ask_id, safe='')}{action and f'/{action}'}{self.query()}"

    def query(self) -> str:
        query = urlencode({name: value for name, value in self if value}, doseq=True)
        return query and f"?{query}"


async def _place(
    status: Annotated[Status | None, Folded, Query()] = None,
    search: Annotated[str, Query(max_length=200, pattern=NO_NUL)] = "",
    topic: Topic = None,
    cursor: Annotated[list[Cursor] | None, Query()] = None,
) -> Place:
    return Place(
        status=status, search=search.strip(), topic=(topic or "").strip(), cursor=cursor or []
    )


Here = Annotated[Place, Depends(_place)]
