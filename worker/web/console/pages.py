"""The two pages: the overview, and one ask."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response

from askrelay.models import UNSETTLED, Ask, Status
from askrelay.outlook import held_up
from askrelay.request import Folded, Problem
from worker.ops import health
from worker.relay import Relay
from worker.rules.verdict import verdict
from worker.store import asks, events, overview
from worker.store.callers import Caller
from worker.web.asks import NO_NUL, Id
from worker.web.console.rendering import PageRoute, render
from worker.web.console.sessions import Viewer
from worker.web.context import blocking, context
from worker.web.metrics import Figures

router = APIRouter(route_class=PageRoute)

PAGE_SIZE = 25


@router.get("/")
async def home(
    request: Request,
    caller: Viewer,
    status: Annotated[Status | None, Folded, Query()] = None,
    search: Annotated[str, Query(max_length=200, pattern=NO_NUL)] = "",
    cursor: Annotated[int | None, Query(ge=0, lt=10**18)] = None,
    x_refresh: Annotated[str | None, Header()] = None,
) -> Response:
    query = {"status": status, "search": search.strip(), "cursor": cursor}
    # A search reads many asks, so a page that is only refreshing does not repeat it.
    return await overview_page(request, caller, query, listed=not (x_refresh and query["search"]))


@router.get("/asks/{ask_id:path}")
async def one_ask(request: Request, caller: Viewer, ask_id: Id) -> Response:
    values = await blocking(_ask, context(request).relay, caller, ask_id)
    return render(request, "ask.html", **values)


async def overview_page(
    request: Request,
    caller: Caller,
    query: Mapping[str, Any] | None = None,
    *,
    listed: bool = True,
    typed: Mapping[str, str] | None = None,
    problems: Sequence[Problem] = (),
) -> Response:
    """`typed` and `problems` are those of an ask that was refused."""
    relay = context(request).relay
    query = query or {"status": None, "search": "", "cursor": None}
    figures = await blocking(Figures.of, relay, caller)
    listing = await blocking(_listing, relay, caller, **query) if listed else None
    return render(
        request,
        "home.html",
        422 if problems else 200,
        figures=figures,
        troubles=[each for each in health.findings(figures.seen) if each.status != "ok"],
        held_up=await blocking(_held_up, relay, caller),
        query=query,
        listing=listing,
        typed=typed or {},
        problems={each.field.partition("[")[0]: each.message for each in problems},
        nonce=secrets.token_hex(12),
    )


def _held_up(relay: Relay, caller: Caller) -> list[Ask]:
    """The newest unsettled asks stand for the rest, so that a refresh reads few rows."""
    pages = (
        asks.page(relay.db, caller, relay.limits, limit=PAGE_SIZE, status=status)
        for status in UNSETTLED
    )
    return held_up(ask for page in pages for ask in page.asks)


def _listing(
    relay: Relay, caller: Caller, status: Status | None, search: str, cursor: int | None
) -> dict[str, Any]:
    page = asks.page(
        relay.db, caller, relay.limits, limit=PAGE_SIZE, status=status, search=search, before=cursor
    )
    deliveries = overview.delivery_statuses(relay.db, [ask.id for ask in page.asks])
    return {"asks": page.asks, "next_cursor": page.next_cursor, "deliveries": deliveries}


def _ask(relay: Relay, caller: Caller, ask_id: str) -> dict[str, Any]:
    ask = asks.get(relay.db, caller, ask_id, relay.limits)
    return {
        "ask": ask,
        "state": asks.state(relay.db, caller, ask_id),
        "so_far": verdict(ask, ask.responses),
        "events": events.of_ask(relay.db, caller, ask_id),
    }
