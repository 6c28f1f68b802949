"""`/v1/asks`."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from pydantic_core import to_json

from askrelay.models import Ask, AskBatch, AskEvents, AskPage, Status
from askrelay.request import (
    MAX_BATCH,
    MAX_TOPIC,
    MAX_WAIT_SECONDS,
    AskRequest,
    BatchRequest,
    Folded,
    ResolveRequest,
    RunoffRequest,
)
from worker.callers.keys import Caller
from worker.errors import Forbidden
from worker.history import listing
from worker.steps.intake import Accepted, NewAsks
from worker.web import bodies, runoff
from worker.web.access import Who, is_local, may_answer
from worker.web.context import blocking, context
from worker.webhooks import events

router = APIRouter(prefix="/v1/asks", tags=["asks"])

NO_NUL = r"^[^\x00]*$"
Id = Annotated[str, Path(pattern=NO_NUL)]
Limit = Annotated[int, Query(ge=1, le=MAX_BATCH)]
Topic = Annotated[str, Query(max_length=MAX_TOPIC, pattern=NO_NUL, description="Only under it.")]


async def _which(
    status: Annotated[Status | None, Folded, Query()] = None,
    search: Annotated[str, Query(max_length=200, pattern=NO_NUL)] = "",
    topic: Topic = "",
    cursor: Annotated[str, Query(pattern=r"^[0-9]{0,18}$")] = "",
) -> listing.Filter:
    return listing.Filter(status, search.strip(), topic.strip(), int(cursor) if cursor else None)


Which = Annotated[listing.Filter, Depends(_which)]


async def enqueue(request: Request, caller: Caller, ask: AskRequest) -> Accepted:
    new = NewAsks([ask], local=is_local(request))
    return (await blocking(context(request).relay.enqueue, caller, new))[0]


@router.post(
    "",
    status_code=202,
    responses={200: {"model": Ask, "description": "The first ask with this idempotency key."}},
    openapi_extra=bodies.documented(AskRequest, "Idempotency-Key"),
)
async def create_ask(request: Request, response: Response, caller: Who) -> Ask:
    """Enqueue an ask. Once this answers 202 the ask is committed, and will settle."""
    ask = await bodies.read(request, AskRequest, "Idempotency-Key")
    accepted = await enqueue(request, caller, ask)
    response.status_code = 202 if accepted.new else 200
    return context(request).db.view(accepted.ask)


@router.post(
    "/batch",
    status_code=202,
    response_model=AskBatch,
    openapi_extra=bodies.documented(BatchRequest),
)
async def create_asks(request: Request, caller: Who) -> Response:
    """Enqueue up to 1,000 asks, all or none. One whose key is known comes back as the first ask."""
    ctx = context(request)
    async with bodies.upload(request, bodies.MAX_BATCH_BYTES) as body, ctx.batches.turn():
        batch = await asyncio.to_thread(lambda: bodies.validated(BatchRequest, bodies.parsed(body)))
        body.clear()
        new = NewAsks(batch.asks, batch=True, local=is_local(request))
        accepted = await blocking(ctx.relay.enqueue, caller, new)
        reply = await asyncio.to_thread(
            lambda: to_json(AskBatch(asks=[ctx.db.view(each.ask) for each in accepted]))
        )
    return Response(reply, 202, media_type="application/json")


@router.get("")
async def list_asks(request: Request, caller: Who, which: Which, limit: Limit = 100) -> AskPage:
    """List asks, newest first."""
    ctx = context(request)
    return await blocking(listing.page, ctx.db, caller, ctx.relay.limits, limit, which)


@router.get("/{ask_id}")
async def get_ask(
    request: Request,
    caller: Who,
    ask_id: Id,
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS)] = 0,
) -> Ask:
    """Read an ask: as soon as it settles, or as it is after `wait` seconds."""
    ctx = context(request)
    ask = await blocking(listing.get, ctx.db, caller, ask_id, ctx.relay.limits)
    if ask.settled or not wait:
        return ask
    settled = await ctx.waiters.wait(request, ask_id, wait)
    return settled or await get_ask(request, caller, ask_id)


@router.post("/{ask_id}/cancel")
async def cancel_ask(request: Request, caller: Who, ask_id: Id) -> Ask:
    """Settle an ask as `cancelled`. One that has settled already stays as it is."""
    await blocking(context(request).relay.cancel, caller, ask_id)
    return await get_ask(request, caller, ask_id)


@router.post("/{ask_id}/resolve", openapi_extra=bodies.documented(ResolveRequest))
async def resolve_ask(request: Request, caller: Who, ask_id: Id) -> Ask:
    """Answer an unsettled ask as its owner. This takes an admin key, or a relay with no keys."""
    given = await _owners_answer(request, caller)
    await blocking(context(request).relay.resolve, caller, ask_id, given)
    return await get_ask(request, caller, ask_id)


@router.post("/{ask_id}/correct", openapi_extra=bodies.documented(ResolveRequest))
async def correct_ask(request: Request, caller: Who, ask_id: Id) -> Ask:
    """Change a settled ask's verdict as its owner. This takes the same key as `resolve`."""
    given = await _owners_answer(request, caller)
    await blocking(context(request).relay.correct, caller, ask_id, given)
    return await get_ask(request, caller, ask_id)


async def _owners_answer(request: Request, caller: Caller) -> ResolveRequest:
    if not may_answer(caller):
        raise Forbidden("only an admin key may answer as the owner")
    return await bodies.read(request, ResolveRequest)


@router.post(
    "/{ask_id}/runoff",
    status_code=202,
    responses={200: {"model": Ask, "description": "The runoff that the same request made before."}},
    openapi_extra=bodies.documented(RunoffRequest, "Idempotency-Key"),
)
async def start_runoff(request: Request, response: Response, caller: Who, ask_id: Id) -> Ask:
    """Put a settled text ask's responses to a vote against its fallback, as a new ask."""
    ctx = context(request)
    given = await bodies.read(request, RunoffRequest, "Idempotency-Key", empty=b"{}")
    accepted = await blocking(runoff.start, ctx.relay, caller, ask_id, given, is_local(request))
    response.status_code = 202 if accepted.new else 200
    return ctx.db.view(accepted.ask)


@router.delete("/{ask_id}", status_code=204, response_class=Response)
async def delete_ask(request: Request, caller: Who, ask_id: Id) -> None:
    """Erase a settled ask and its events. Its question stays public at the service."""
    await blocking(context(request).relay.delete, caller, ask_id)


@router.get("/{ask_id}/events")
async def list_events_of_ask(
    request: Request,
    caller: Who,
    ask_id: Id,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{0,9}$")] = None,
) -> AskEvents:
    """An ask's events, each with its delivery and the attempts at it."""
    return await blocking(events.page_of_ask, context(request).db, caller, ask_id, int(cursor or 0))
