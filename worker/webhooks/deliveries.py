"""The outbox: claiming deliveries, recording their attempts, and sending them again."""

import random
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import ColumnElement, Connection, bindparam, select, tuple_, update

from askrelay.models import Attempt, Delivery, DeliveryStatus
from worker.asks.ask import utc_or_none
from worker.asks.outcomes import Sent
from worker.callers import keys
from worker.callers.keys import Caller
from worker.db.claims import NOW, Claim, free, take, until_recorded
from worker.db.database import Database
from worker.db.rows import AnyRow
from worker.db.tables import asks, callers, deliveries, events
from worker.errors import NoCallback, NoSuchRecord
from worker.webhooks.attempts import Capacity, DeliveryChange, after_attempt

ATTEMPTS_KEPT = 100
READY_AT_ONCE = 300

_ATTEMPTS = TypeAdapter(list[Attempt])
_CHOSEN = deliveries.c.event.in_(bindparam("numbers"))
_READY = (
    select(deliveries.c.ask_id, deliveries.c.receiver, events.c.caller)
    .join_from(deliveries, events)
    .where(deliveries.c.due_at <= bindparam("due_by"), free(deliveries))
    .where(tuple_(events.c.caller, deliveries.c.receiver).not_in(bindparam("full_routes")))
    .where(events.c.caller.not_in(bindparam("full_callers")))
    .order_by(deliveries.c.due_at)
    .limit(READY_AT_ONCE)
)
# "+ 0" keeps the planner on the named asks, and off the index of all that are due.
_DUE = (
    select(deliveries, events.c.id, events.c.caller, events.c.body)
    .add_columns(asks.c.callback_headers, asks.c.local)
    .add_columns(callers.c.webhook_secret, callers.c.retiring_secrets)
    .select_from(
        asks.join(events).join(deliveries).join(callers, callers.c.number == asks.c.caller)
    )
    .where(asks.c.id.in_(bindparam("ids")), deliveries.c.due_at + 0 <= NOW, free(deliveries))
    .order_by(deliveries.c.event)
    .with_for_update(of=deliveries, skip_locked=True)
)
_DUE_ROUTES = _DUE.with_only_columns(deliveries.c.ask_id, deliveries.c.receiver, events.c.caller)
_TAKE = take(deliveries).where(_CHOSEN)
_LOCK = select(deliveries).where(_CHOSEN).order_by(deliveries.c.event).with_for_update()
_UPDATE = update(deliveries).where(deliveries.c.event == bindparam("which"))


@dataclass(frozen=True, eq=False)
class DeliveryClaim(Claim):
    """All that one attempt needs."""

    column = deliveries.c.event

    event_id: str
    caller: int
    receiver: str
    local: bool | None
    url: str = field(repr=False)
    headers: str | None = field(repr=False)
    """The ask's `callback_headers`, as JSON."""
    body: str = field(repr=False)
    secrets: Sequence[str] = field(repr=False)


def ready(db: Database, room: Capacity, late_by: float = 0) -> list[str]:
    """The ids of the asks whose deliveries a task could claim now, the longest overdue first."""
    full = {"full_routes": list(room.full_routes), "full_callers": list(room.full_callers)}
    now = db.clock()
    with db.read() as connection:
        rows = connection.execute(_READY, {"now": now, "due_by": now - late_by, **full}).all()
    return list(dict.fromkeys(row.ask_id for row in room.fit(rows)))


def claim(
    db: Database, ask_ids: Collection[str], room: Capacity, lease: float
) -> list[DeliveryClaim]:
    """Lease these asks' deliveries that are due, as far as there is room for their receivers."""
    # Tasks claim in turn, so those with nothing to take must not each wait for SQLite's writer.
    if room.turns_away and not room.fit(_due_routes(db, ask_ids)):
        return []
    with db.write() as connection:
        now = db.clock()
        due = connection.execute(_DUE, {"ids": list(ask_ids), "now": now}).all()
        if not (rows := room.fit(due)):
            return []
        connection.execute(_TAKE, {"numbers": [row.event for row in rows], "until": now + lease})
    return [
        DeliveryClaim(
            key=row.event,
            count=row.claim_count + 1,
            ask_id=row.ask_id,
            event_id=row.id,
            caller=row.caller,
            receiver=row.receiver,
            local=row.local,
            url=row.url,
            headers=row.callback_headers,
            body=row.body,
            secrets=keys.signing_secrets(row, now),
        )
        for row in rows
    ]


@until_recorded
def record(
    db: Database, replies: Mapping[DeliveryClaim, Sent], schedule: Sequence[float]
) -> list[DeliveryChange]:
    """Every attempt is kept, but only one whose lease still holds decides what comes next."""
    by_number = {claim.key: claim for claim in replies}
    changes = []
    with db.write() as connection:
        columns, now = [], db.clock()
        for row in connection.execute(_LOCK, {"numbers": list(by_number)}).all():
            claim = by_number[row.event]
            sent = replies[claim]
            state = {name: getattr(row, name) for name in _state("pending", None, 0, now)}
            if claim.holds(row):
                tries = row.tries + 1
                status, due_at = after_attempt(sent, tries, schedule, now, random.random())
                state = _state(status, due_at, tries, now)
            attempts = _ATTEMPTS.dump_json([*_attempts(row), sent.attempt][-ATTEMPTS_KEPT:])
            columns.append({"which": row.event, "attempts": attempts.decode(), **state})
            changes.append(
                DeliveryChange(row.ask_id, sent.attempt, state["status"], state["due_at"])
            )
        if columns:
            connection.execute(_UPDATE, columns)
    return changes


def redeliver(db: Database, caller: Caller, event_id: str, now: float) -> list[str]:
    """Start an event's retry schedule afresh. Returns the id of its ask."""
    with db.write() as connection:
        query = select(events.c.position).where(events.c.id == event_id, caller.sees(events))
        position = connection.scalar(query)
        if position is None:
            raise NoSuchRecord("there is no such event")
        if restarted := _restart(connection, deliveries.c.event == position, now):
            return restarted
        raise NoCallback("this event's ask has no callback_url")


def redeliver_failed(db: Database, caller: Caller, since: float, now: float) -> list[str]:
    own = select(events.c.position).where(
        events.c.position == deliveries.c.event, caller.sees(events)
    )
    with db.write() as connection:
        return _restart(connection, (deliveries.c.failed_at >= since) & own.exists(), now)


def view(row: AnyRow) -> Delivery:
    next_at = None if row.leased_until else utc_or_none(row.due_at)
    return Delivery(status=row.status, attempts=_attempts(row), next_attempt_at=next_at)


def _due_routes(db: Database, ask_ids: Collection[str]) -> Sequence[Any]:
    with db.read() as connection:
        return connection.execute(_DUE_ROUTES, {"ids": list(ask_ids), "now": db.clock()}).all()


def _state(status: DeliveryStatus, due_at: float | None, tries: int, now: float) -> dict[str, Any]:
    return {
        "status": status,
        "due_at": due_at,
        "tries": tries,
        "leased_until": None,
        "failed_at": now if status == "failed" else None,
    }


def _restart(connection: Connection, which: ColumnElement[bool], now: float) -> list[str]:
    restart = update(deliveries).where(which).values(_state("pending", now, 0, now))
    return list(connection.scalars(restart.returning(deliveries.c.ask_id)))


def _attempts(row: AnyRow) -> list[Attempt]:
    # A damaged history must not stop the webhook itself.
    with suppress(ValidationError):
        return _ATTEMPTS.validate_json(row.attempts)
    return []
