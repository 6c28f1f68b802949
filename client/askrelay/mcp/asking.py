"""Asking and waiting for a model whose client may give up on the call, and then repeat it."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from mcp.server.mcpserver import Context

from askrelay import Ask, AskRelayError, AskRequest, AsyncClient, Conflict
from askrelay.models import AskFields
from askrelay.outgoing import checked

DAY = 86400
LONGEST_WAIT = 25
"""Shorter than the 30 s after which many routers drop a request."""
WAIT_ON_REPEAT = 3
"""The first call may have outlasted its client, and some give up after 5 s."""
PROGRESS_SECONDS = 2
RECENT = 20

Call = Context[Any, Any]


async def ask_once(relay: AsyncClient, fields: dict[str, Any]) -> tuple[Ask, bool]:
    """The ask, and whether this call repeats one that is still going."""
    reuse = fields["reuse_within_seconds"]
    wanted: dict[str, Any] = fields | {"reuse_within_seconds": DAY if reuse is None else reuse}
    if earlier := await _still_going(relay, checked(AskRequest, wanted)):
        # An admin key lists other callers' asks too. A key finds only this caller's.
        wanted["idempotency_key"] = earlier.idempotency_key
    try:
        ask = await relay.ask(**wanted)
    except Conflict:
        # The key may name an ask that was stored without the default of a day.
        ask = await relay.ask(**fields)
    return ask, earlier is not None and earlier.id == ask.id


async def _still_going(relay: AsyncClient, request: AskRequest) -> Ask | None:
    """Reuse would share its question, but under a second id, with a deadline that starts again."""
    if request.idempotency_key:
        names = {"idempotency_key"}
    elif request.reuse_within_seconds:
        names = AskFields.model_fields.keys() - {"idempotency_key"}
    else:
        return None
    wanted = request.model_dump(include=names)
    recent = [ask async for ask in relay.list(limit=RECENT) if not ask.settled]
    return next((ask for ask in recent if ask.model_dump(include=names) == wanted), None)


def end_of_wait(seconds: float | None) -> float:
    return time.monotonic() + min(seconds or 0, LONGEST_WAIT)


async def waited(relay: AsyncClient, ask: Ask, until: float, call: Call) -> Ask:
    """The ask once it settles, or at `until`. An error would hide its id, so none is raised."""
    began = time.monotonic()
    if ask.settled or began >= until:
        return ask
    waiting = asyncio.create_task(relay.wait(ask, until - began))
    try:
        while not waiting.done() and (now := time.monotonic()) < until + 1:
            await call.report_progress(now - began, until - began, f"{ask.id} has no verdict yet")
            await asyncio.wait([waiting], timeout=min(PROGRESS_SECONDS, until + 1 - now))
        with suppress(AskRelayError):
            return waiting.result() if waiting.done() else ask
        return ask
    finally:
        waiting.cancel()
