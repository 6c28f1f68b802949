"""What a client can do, written once for `Client` and `AsyncClient`."""

import builtins
import math
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, Unpack
from urllib.parse import quote

from pydantic_core import from_json, to_json

from askrelay import outgoing
from askrelay.connection import Connection, log
from askrelay.errors import (
    AskRelayError,
    Conflict,
    InvalidRequest,
    NotFound,
    NotSettled,
    TooMany,
    Unauthorized,
)
from askrelay.fallback import LocalFallback
from askrelay.models import (
    Ask,
    AskBatch,
    AskEvents,
    AskPage,
    EventPage,
    FollowedEvent,
    Redelivered,
    Report,
    Result,
    Status,
    TrackedEvent,
)
from askrelay.request import ResolveRequest, RunoffRequest

WAIT_SLICE = 25
"""Shorter than the 30 s after which many proxies give up on a quiet request."""
SETTLES_WITHIN = 5
"""How long after its deadline the relay may take to settle an ask."""
VERDICT_GRACE = 1
"""How long after the deadline `on_error="fallback"` waits for a stored ask with no votes."""
LAST_REPLY = 0.25
EMPTY_PAGE_PAUSE = 0.2
PAGE = 500


class Operations:
    def __init__(self, connection: Connection) -> None:
        self._relay = connection

    async def ask(
        self,
        prompt: str,
        options: Sequence[str] | None = None,
        **fields: Unpack[outgoing.AskOptions],
    ) -> Ask:
        """Enqueue an ask, and return as soon as the relay has stored it."""
        body = outgoing.encode({"prompt": prompt, "options": options, **fields})
        return await _enqueue(self._relay, body)

    async def ask_many(self, asks: Iterable[outgoing.AskLike]) -> builtins.list[Ask]:
        """Enqueue any number of asks, in order. All are checked before the first is sent."""
        made: builtins.list[Ask] = []
        for body in outgoing.batches(asks):
            with _keeping(made), outgoing.counting_from(len(made)):
                stored = (await self._relay.post(AskBatch, "/v1/asks/batch", body)).asks
                sent = from_json(body)["asks"]
                _expect(len(stored) == len(sent) and all(map(_was_sent, stored, sent)))
                made += stored
        return made

    async def decide(
        self,
        prompt: str,
        options: Sequence[str] | None = None,
        *,
        within: int,
        on_error: Literal["raise", "fallback"] = "raise",
        **fields: Unpack[outgoing.DecideOptions],
    ) -> Result:
        """Ask, and wait up to `within` seconds for people's answer, or else the fallback.

        With `on_error="fallback"`, a relay that gives no verdict in time yields a `LocalFallback`.
        A mistake in the ask, the key or the idempotency key raises all the same.
        """
        if within is None:
            raise InvalidRequest("within: must be a number of seconds")
        body = outgoing.encode(
            dict(prompt=prompt, options=options, decide_within_seconds=within, **fields)
        )
        if on_error == "raise":
            ask = await _enqueue(self._relay, body)
            longest = within + SETTLES_WITHIN + self._relay.retry_for
            return _verdict(ask if ask.settled else await self.wait(ask, longest))
        if on_error != "fallback" or not (fallback := fields.get("fallback")):
            raise InvalidRequest('on_error: must be "raise", or "fallback" with a fallback given')
        deadline = time.monotonic() + within
        try:
            ask = await _enqueue(replace(self._relay, cutoff=deadline), body)
            ask = await self._wait_no_later(ask, deadline + VERDICT_GRACE)
            if ask.responses:
                # The relay has just answered, and giving up now would throw people's votes away.
                ask = await self._wait_no_later(ask, deadline + SETTLES_WITHIN)
            return _verdict(ask)
        except (InvalidRequest, Unauthorized, Conflict):
            raise
        except AskRelayError as error:
            log.warning("using the fallback, with no verdict from the relay: %s", error)
            return LocalFallback.after(error, fallback, options)

    async def _wait_no_later(self, ask: Ask, cutoff: float) -> Ask:
        in_time = Operations(replace(self._relay, cutoff=cutoff))
        longest = cutoff - LAST_REPLY - time.monotonic()
        return ask if ask.settled else await in_time.wait(ask, longest)

    async def get(self, ask: Ask | str) -> Ask:
        """The ask as it is now."""
        return await self._read(ask)

    async def _read(self, ask: Ask | str, until: float | None = None, **query: float) -> Ask:
        return _same(ask, await self._relay.get(Ask, _path(ask), until, **query))

    async def wait(self, ask: Ask | str, timeout: float | None = None) -> Ask:
        """The ask once it settles, or as it is after `timeout` seconds. Outlasts any outage."""
        async for seen in self.watch(ask, timeout, every=WAIT_SLICE):
            latest = seen
        return latest

    async def watch(
        self, ask: Ask | str, timeout: float | None = None, *, every: float = 1
    ) -> AsyncIterator[Ask]:
        """Like `wait`, but yields the ask at once, and then whenever it is seen to have changed."""
        until = _deadline(timeout)
        # The verdict in the caller's own copy may have been revised since.
        latest = ask if isinstance(ask, Ask) and not ask.settled else await self.get(ask)
        yield latest
        while not latest.settled:
            with _keeping([latest]):
                seen = await self._held(latest, min(every, WAIT_SLICE), until)
            if seen != latest:
                yield (latest := seen)
            if time.monotonic() >= until:
                return

    async def _held(self, ask: Ask, seconds: float, until: float) -> Ask:
        """A relay with no room for one more waiting request still answers a plain read."""
        try:
            return await self._read(ask, until, wait=seconds)
        except TooMany:
            await self._relay.sleep(max(min(seconds, until - time.monotonic()), 0))
            return await self._read(ask, until)

    async def as_settled(
        self, asks: Iterable[Ask | str], timeout: float | None = None
    ) -> AsyncIterator[Ask]:
        """Yield each ask as it settles. Raises `NotSettled` with the rest after `timeout`."""
        until, given = _deadline(timeout), {_id(ask): ask for ask in asks}
        waiting = {ask.id: ask for ask in given.values() if isinstance(ask, Ask)}
        # With only ids, silence may mean a wrong URL, which no wait would mend.
        retry_until = until if waiting else None
        with _keeping(waiting.values()):
            # The cursor comes first, so an ask that settles after its own read is in the feed.
            page = await self._relay.get(EventPage, "/v1/events", retry_until, cursor="now")
            for ask_id in given:
                ask = await self._read(ask_id, retry_until)
                waiting[ask.id] = ask
                if ask.settled:
                    yield waiting.pop(ask.id)
            feed = self.follow(page.next_cursor, until - time.monotonic())
            while waiting:
                if (event := await anext(feed, None)) is None:
                    raise NotSettled(f"time ran out with {len(waiting)} still unsettled")
                if event.data.id in waiting:
                    # The event is frozen, and a slow caller may reach it after a revision.
                    waiting[event.data.id] = await self._read(event.data, until)
                    yield waiting.pop(event.data.id)

    async def follow(
        self, cursor: str | None = None, timeout: float | None = None
    ) -> AsyncIterator[FollowedEvent]:
        """Yield each event after `cursor` as it happens, and outlast any outage.

        It never ends, unless `timeout` has passed and no event is left. Once you have dealt with
        an event, keep its `cursor`.
        """
        until = _deadline(timeout)
        cursor = (await self.events(cursor)).next_cursor if cursor == "now" else cursor or ""
        while True:
            query = {"cursor": cursor, "limit": PAGE, "wait": WAIT_SLICE}
            try:
                page = await self._relay.get(EventPage, "/v1/events", until, **query)
            except TooMany:
                return  # There was no event, and no room to wait for one, until time was up.
            for event in page.events:
                cursor = page.next_cursor if event is page.events[-1] else cursor
                yield FollowedEvent.model_construct(**vars(event), cursor=cursor)
            if not page.events:
                if time.monotonic() >= until:
                    return
                # A relay that is closing, or an older one, answers at once.
                await self._relay.sleep(EMPTY_PAGE_PAUSE)

    async def events(self, cursor: str | None = None, *, limit: int | None = None) -> EventPage:
        """What has happened since `cursor`, oldest first. Keep the page's `next_cursor`.

        Without a cursor the feed starts at its beginning, and with "now" at its end.
        """
        return await self._relay.get(EventPage, "/v1/events", cursor=cursor, limit=limit)

    async def events_of(self, ask: Ask | str) -> builtins.list[TrackedEvent]:
        """One ask's events, each with every attempt to deliver it."""
        path = f"{_path(ask)}/events"
        page = await self._relay.get(AskEvents, path)
        found = page.events
        while page.next_cursor:
            page = await self._relay.get(AskEvents, path, cursor=page.next_cursor)
            found += page.events
        for event in found:
            _same(ask, event.data)
        return found

    async def list(
        self,
        status: Status | None = None,
        *,
        search: str | None = None,
        topic: str | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[Ask]:
        """Your asks, newest first, fetched a page at a time."""
        cursor, left = None, math.inf if limit is None else limit
        while left > 0:
            query = {"status": status, "search": search, "limit": min(left, PAGE), "cursor": cursor}
            page = await self._relay.get(AskPage, "/v1/asks", None, topic=topic, **query)
            for ask in page.asks:
                yield ask
            cursor, left = page.next_cursor, left - len(page.asks)
            if cursor is None:
                return

    async def recall(
        self, text: str | None = None, *, topic: str | None = None, limit: int | None = None
    ) -> builtins.list[Ask]:
        """Your past asks that people answered and that resemble `text`, the most similar first.

        With a `topic`, only those under it. With no `text` they come newest first.
        """
        found = await self._relay.get(AskBatch, "/v1/recall", q=text, topic=topic, limit=limit)
        return found.asks

    async def report(
        self, days: int = 30, *, topic: str | None = None, within: float | None = None
    ) -> Report:
        """How your settled asks went. With `within`, it is tried once, for that many seconds."""
        once = replace(self._relay, cutoff=_deadline(within), retry_for=0)
        relay = self._relay if within is None else once
        return await relay.get(Report, "/v1/report", days=days, topic=topic)

    async def runoff(
        self,
        ask: Ask | str,
        *,
        only: Sequence[str] | None = None,
        without: Sequence[str] | None = None,
        prompt: str | None = None,
        **fields: Unpack[outgoing.AskOptions],
    ) -> Ask:
        """Put a settled text ask's responses to a vote. A repeat gives the same new ask."""
        given = {"only": only, "without": without, "prompt": prompt, **fields}
        body = outgoing.checked(RunoffRequest, given).model_dump_json(exclude_unset=True).encode()
        made = await self._relay.post(Ask, f"{_path(ask)}/runoff", body)
        _expect(made.runoff_of == _id(ask).strip())
        return made

    async def resolve(self, ask: Ask | str, answer: str, *, note: str | None = None) -> Ask:
        """Answer an unsettled ask as its owner. Needs an admin key, if the relay has keys."""
        given = outgoing.checked(ResolveRequest, {"answer": answer, "note": note})
        try:
            return _same(ask, await self._relay.post(Ask, f"{_path(ask)}/resolve", to_json(given)))
        except Conflict as error:
            # A try whose reply was lost may be what settled it.
            if error.retried and _owner_said(settled := await self.get(ask), answer):
                return settled
            raise

    async def correct(self, ask: Ask | str, answer: str, *, note: str | None = None) -> Ask:
        """Change a settled ask's verdict as its owner. Needs the same key as `resolve`."""
        given = outgoing.checked(ResolveRequest, {"answer": answer, "note": note})
        return _same(ask, await self._relay.post(Ask, f"{_path(ask)}/correct", to_json(given)))

    async def delete(self, ask: Ask | str) -> None:
        """Erase a settled ask and its events. A question that was posted stays public."""
        try:
            await self._relay.delete(_path(ask))
        except NotFound as error:
            if not error.retried:
                raise

    async def cancel(self, ask: Ask | str) -> Ask:
        """Settle the ask now as `cancelled`. One that has already settled keeps its status."""
        return _same(ask, await self._relay.post(Ask, f"{_path(ask)}/cancel"))

    async def redeliver(self, event_id: str) -> int:
        """Send an event's webhook again, under the same id."""
        path = f"/v1/events/{_segment(event_id)}/redeliver"
        return (await self._relay.post(Redelivered, path)).redelivered

    async def redeliver_failed(self, since: datetime) -> int:
        """Send again every webhook that has failed since then, and say how many there were."""
        body = to_json({"since": since})
        return (await self._relay.post(Redelivered, "/v1/events/redeliver", body)).redelivered


async def _enqueue(relay: Connection, body: bytes) -> Ask:
    stored = await relay.post(Ask, "/v1/asks", body)
    _expect(_was_sent(stored, from_json(body)))
    return stored


def _was_sent(stored: Ask, sent: dict[str, Any]) -> bool:
    """A relay repeats the key. A stand-in, in a caller's tests, may repeat only the text."""
    if stored.idempotency_key is None:
        return (stored.prompt, stored.options) == (sent["prompt"], sent.get("options"))
    return bool(stored.idempotency_key == sent["idempotency_key"])


def _same(wanted: Ask | str, reply: Ask) -> Ask:
    _expect(reply.id == _id(wanted).strip())
    return reply


def _expect(is_ours: bool) -> None:
    if not is_ours:
        raise AskRelayError("the reply is about another ask: is a proxy or a cache mixing them up?")


@contextmanager
def _keeping(asks: Iterable[Ask]) -> Iterator[None]:
    """Attach the asks already made to any error, so that the caller does not lose their ids."""
    try:
        yield
    except AskRelayError as error:
        error.asks = list(asks)
        raise


def _verdict(ask: Ask) -> Result:
    with _keeping([ask]):
        if ask.latest is None:
            raise NotSettled(f"{ask.id} is past its deadline: is the relay's worker running?")
    return Result.model_construct(**vars(ask.latest), source=ask.latest.by, simulated=ask.simulated)


def _owner_said(ask: Ask, answer: str) -> bool:
    given = ask.latest.answer if ask.latest and ask.latest.by == "owner" else None
    return (given or "").casefold().split() == answer.casefold().split()


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def _id(ask: Ask | str) -> str:
    return ask.id if isinstance(ask, Ask) else ask


def _path(ask: Ask | str) -> str:
    return f"/v1/asks/{_segment(_id(ask))}"


def _segment(identifier: str) -> str:
    if not identifier.strip(". ") or len(identifier) > 1000:
        raise InvalidRequest("that is not the id of an ask or an event")
    if "/" in identifier:
        raise NotFound("there is no such ask or event: no id holds a slash", "NOT_FOUND")
    return quote(identifier.strip(), safe="", errors="replace")
