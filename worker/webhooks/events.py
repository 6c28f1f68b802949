"""Events: made with the change that they report, and read back as a feed."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import httpx
from sqlalchemy import Connection, bindparam, insert, select, update

from askrelay.models import Ask, AskEvents, Event, TrackedEvent
from worker.asks.ask import utc
from worker.callers.keys import Caller
from worker.db.database import Database
from worker.db.pages import read_page
from worker.db.tables import deliveries, events, relay
from worker.memory.listing import visible_row
from worker.webhooks.deliveries import view as delivery_view

EVENTS_PER_PAGE = 1000

_ADVANCE_FEED = (
    update(relay)
    .values(feed_position=relay.c.feed_position + bindparam("count"))
    .returning(relay.c.feed_position)
)


@dataclass(frozen=True)
class Draft:
    """An event's row and its delivery's, waiting for a place in the feed."""

    event: dict[str, object]
    delivery: dict[str, object] | None


def draft(number: int, caller: int, ask: Ask, kind: str, sequence: int, now: float) -> Draft:
    event_id = f"evt_{secrets.token_hex(12)}"
    body = Event(id=event_id, type=kind, timestamp=utc(now), sequence=sequence, data=ask)
    event = {
        "id": event_id,
        "ask": number,
        "caller": caller,
        "sequence": sequence,
        "type": kind,
        "created_at": now,
        "body": body.model_dump_json(),
    }
    if not (url := ask.callback_url):
        return Draft(event, None)
    receiver = httpx.URL(url).netloc.decode()
    return Draft(event, {"ask_id": ask.id, "url": url, "receiver": receiver, "due_at": now})


def append(connection: Connection, drafts: Sequence[Draft]) -> None:
    """Must come last in its transaction.

    Postgres can commit row 11 before row 10, and a reader in between would skip 10 for good. The
    counter's row stays locked until commit, so positions become visible in order.
    """
    if not drafts:
        return
    last = connection.execute(_ADVANCE_FEED, {"count": len(drafts)}).scalar_one()
    placed = list(enumerate(drafts, start=last - len(drafts) + 1))
    connection.execute(insert(events), [{"position": at, **each.event} for at, each in placed])
    if outbox := [{"event": at, **each.delivery} for at, each in placed if each.delivery]:
        connection.execute(insert(deliveries), outbox)


def feed_position(db: Database) -> int:
    with db.read() as connection:
        return int(connection.execute(select(relay.c.feed_position)).scalar_one())


def feed(db: Database, caller: Caller, after: int, limit: int) -> tuple[list[Event], int]:
    """The caller's events past position `after`, oldest first, and the position to resume from."""
    query = (
        select(events.c.position, events.c.body)
        .where(events.c.position > after, caller.sees(events))
        .order_by(events.c.position)
    )
    with db.read() as connection:
        rows, _ = read_page(connection, query, events.c.position, limit)
    return [Event.model_validate_json(row.body) for row in rows], rows[-1][0] if rows else after


def page_of_ask(db: Database, caller: Caller, ask_id: str, after: int = 0) -> AskEvents:
    """The ask's events past sequence number `after`, each with its delivery."""
    with db.read() as connection:
        number = visible_row(connection, caller, ask_id).number
        query = (
            select(events.c.sequence, events.c.body, deliveries)
            .select_from(events.outerjoin(deliveries))
            .where(events.c.ask == number, events.c.sequence > after)
            .order_by(events.c.sequence)
        )
        rows, last = read_page(connection, query, events.c.sequence, EVENTS_PER_PAGE)
    tracked = [
        TrackedEvent(
            **vars(Event.model_validate_json(row.body)),
            delivery=delivery_view(row) if row.status else None,
        )
        for row in rows
    ]
    return AskEvents(events=tracked, next_cursor=str(last) if last else None)


def of_ask(db: Database, caller: Caller, ask_id: str) -> list[TrackedEvent]:
    return page_of_ask(db, caller, ask_id).events
