"""Events: made with the change that they report, and read back as a feed."""

import secrets
from collections.abc import Sequence

import httpx
from sqlalchemy import Connection, bindparam, insert, select, update

from askrelay.models import AskEvents, Event, TrackedEvent
from worker.asks.ask import AskState, utc
from worker.asks.changes import Change
from worker.callers.keys import Caller, visible_row
from worker.db.database import Database
from worker.db.pages import read_page
from worker.db.tables import asks, deliveries, events, relay
from worker.webhooks.deliveries import view as delivery_view

EVENTS_PER_PAGE = 1000

_ADVANCE_FEED = (
    update(relay)
    .values(feed_position=relay.c.feed_position + bindparam("count"))
    .returning(relay.c.feed_position)
)


def append(db: Database, connection: Connection, changes: Sequence[Change], now: float) -> None:
    """Add these changes' events, each with its delivery. Must come last in its transaction.

    Postgres can commit row 11 before row 10, and a reader in between would skip 10 for good. The
    counter's row stays locked until commit, so positions become visible in order.
    """
    new = [(each.ask, _row(db, each.ask, each.event, now)) for each in changes if each.event]
    if not new:
        return
    last = connection.execute(_ADVANCE_FEED, {"count": len(new)}).scalar_one()
    rows, outbox = [], []
    for position, (ask, row) in enumerate(new, start=last - len(new) + 1):
        rows.append({"position": position, **row})
        if url := ask.fields.callback_url:
            to = {"url": url, "receiver": httpx.URL(url).netloc.decode()}
            outbox.append({"event": position, "ask_id": ask.id, "due_at": now, **to})
    connection.execute(insert(events), rows)
    if outbox:
        connection.execute(insert(deliveries), outbox)


def _row(db: Database, ask: AskState, kind: str, now: float) -> dict[str, object]:
    event_id, data = f"evt_{secrets.token_hex(12)}", db.view(ask)
    body = Event(id=event_id, type=kind, timestamp=utc(now), sequence=ask.sequence, data=data)
    return {
        "id": event_id,
        "ask": ask.number,
        "caller": ask.question.caller,
        "sequence": ask.sequence,
        "type": kind,
        "created_at": now,
        "body": body.model_dump_json(),
    }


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


def delivery_statuses(db: Database, ask_ids: list[str]) -> dict[str, str]:
    """For each of these asks that has sent a webhook, how its worst one is faring."""
    query = select(asks.c.id, deliveries.c.status).select_from(asks.join(events).join(deliveries))
    with db.read() as connection:
        rows = connection.execute(query.where(asks.c.id.in_(ask_ids))).all()
    best_first = ["delivered", "pending", "failed"]
    return {row.id: row.status for row in sorted(rows, key=lambda r: best_first.index(r.status))}
