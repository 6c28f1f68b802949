"""`/v1/events`."""

import time
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import AwareDatetime, BaseModel

from askrelay.models import EventPage, Redelivered
from askrelay.request import MAX_WAIT_SECONDS
from worker.web import bodies
from worker.web.access import Who
from worker.web.asks import Id, Limit
from worker.web.context import blocking, context
from worker.webhooks import events

router = APIRouter(prefix="/v1/events", tags=["events"])


class RedeliverRequest(BaseModel, extra="forbid"):
    since: AwareDatetime


@router.get("")
async def list_events(
    request: Request,
    caller: Who,
    cursor: Annotated[str | None, Query(pattern=r"^([0-9]{0,18}|now)$")] = None,
    limit: Limit = 100,
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS)] = 0,
) -> EventPage:
    """Webhook bodies, oldest first. No cursor starts at the first, and `now` at the present.

    If there is none yet, the reply comes as soon as there is, or empty after `wait` seconds.
    """
    ctx, until = context(request), time.monotonic() + wait
    head = await blocking(events.feed_position, ctx.db)
    after = head if cursor == "now" else int(cursor or 0)
    while True:
        found, position = await blocking(events.feed, ctx.db, caller, after, limit)
        if found or ctx.waiters.closing or (left := until - time.monotonic()) <= 0:
            return EventPage(events=found, next_cursor=str(position))
        await ctx.waiters.wait(request, head, left)
        head = await blocking(events.feed_position, ctx.db)


@router.post("/redeliver", status_code=202, openapi_extra=bodies.documented(RedeliverRequest))
async def redeliver_failed(request: Request, caller: Who) -> Redelivered:
    """Send again every event whose delivery has failed for good since a time."""
    since = (await bodies.read(request, RedeliverRequest)).since
    count = await blocking(context(request).relay.redeliver_failed, caller, since.timestamp())
    return Redelivered(redelivered=count)


@router.post("/{event_id}/redeliver", status_code=202)
async def redeliver_event(request: Request, caller: Who, event_id: Id) -> Redelivered:
    """Send an event again under the same id, with a fresh retry schedule."""
    await blocking(context(request).relay.redeliver, caller, event_id)
    return Redelivered(redelivered=1)
