"""Asking and waiting for a model whose client may give up on the call, and then repeat it."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from mcp.server.mcpserver import Context

from askrelay import Ask, AskRelayError, AskRequest, AsyncClient, Conflict
from askrelay.outgoing import checked, differences

DAY = 86400
LONGEST_WAIT = 25
"""Shorter than the 30 s after which many routers drop a request."""
WAIT_ON_REPEAT = 3
"""The first call may have outlasted its client, and some give up after 5 s."""
PROGRESS_SECONDS = 2
RECENT = 20

Call = Context[Any, Any]


def default_reuse(owner_role: str | None) -> int | None:
    """A reuse time in the request would let the relay reuse the owner's approval too."""
    return DAY if owner_role in (None, "backup") else None


async def ask_once(relay: AsyncClient, given: dict[str, Any]) -> tuple[Ask, bool]:
    """The ask, and whether this call repeats one that is still going."""
    wanted = dict(given)
    if given["reuse_within_seconds"] is None:
        wanted["reuse_within_seconds"] = default_reuse(given["owner_role"])
    if earlier := await _still_going(relay, checked(AskRequest, wanted)):
        # An admin key lists other callers' asks too. A key finds only this caller's.
        repeat: dict[str, Any] = wanted | {"idempotency_key": earlier.idempotency_key}
        with suppress(Conflict):
            ask = await relay.ask(**repeat)
            return ask, ask.id == earlier.id
    try:
        return await relay.ask(**wanted), False
    except Conflict:
        # The model's key may name an ask that was stored without the default of a day.
        return await relay.ask(**given), False


async def _still_going(relay: AsyncClient, request: AskRequest) -> Ask | None:
    """Reuse would share its question, but under a second id, with a deadline that starts again."""
    if request.reuse_within_seconds == 0 and not request.idempotency_key:
        return None
    recent = [ask async for ask in relay.list(limit=RECENT)]
    going = (ask for ask in recent if not ask.settled and ask.idempotency_key)
    if request.idempotency_key:
        return next((ask for ask in going if ask.idempotency_key == request.idempotency_key), None)
    alike = (ask.latest for ask in recent if _words(ask) == _words(request))
    # The relay gives a new ask the owner's answer, which one that is still going may never get.
    if request.reuse_within_seconds and any(now and now.by == "owner" for now in alike):
        return None
    return next((ask for ask in going if not differences(request, ask)), None)


def _words(ask: Ask | AskRequest) -> object:
    return ask.prompt.split(), sorted(ask.options or ())


def end_of_wait(seconds: float | None) -> float:
    return time.monotonic() + min(seconds or 0, LONGEST_WAIT)


async def waited(relay: AsyncClient, ask: Ask, until: float, call: Call) -> Ask:
    """The ask once it settles, or at `until`. An error would hide its id, so none is raised."""
    began = time.monotonic()
    with suppress(AskRelayError, TimeoutError):
        async with asyncio.timeout(until + 1 - began):
            while not ask.settled and (now := time.monotonic()) < until:
                news = f"{ask.id} has no verdict yet"
                await call.report_progress(now - began, until - began, news)
                ask = await relay.wait(ask, min(PROGRESS_SECONDS, until - now))
    return ask
