"""The outbox: claiming deliveries, recording their attempts, and sending them again."""

import random
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import ColumnElement, Connection, bindparam, select, update

from askrelay.models import Attempt, Delivery, DeliveryStatus
from worker.errors import NoCallback, NoSuchRecord
from worker.rules.delivery import after_attempt
from worker.rules.outcomes import Sent
from worker.rules.state import utc_or_none
from worker.store import callers
from worker.store.callers import Caller
from worker.store.database import Database
from worker.store.leases import LEASE_SECONDS, Claimed, Lease
from worker.store.rows import AnyRow, locking
from worker.store.tables import deliveries, events

PER_RECEIVER = 32
"""Calls that one worker has out to one host and port, so that a hung receiver holds up no other."""
ATTEMPTS_KEPT = 100

_ATTEMPTS = TypeAdapter(list[Attempt])
_CHOSEN = deliveries.c.event.in_(bindparam("numbers"))
_DUE = (
    select(deliveries.c.event, deliveries.c.receiver, deliveries.c.ask_id)
    .where(deliveries.c.due_at <= bindparam("now"))
    .where(deliveries.c.receiver.not_in(bindparam("full")))
    .order_by(deliveries.c.due_at)
    .limit(bindparam("room"))
)
_LEASE = (
    update(deliveries)
    .where(_CHOSEN)
    .values(step=deliveries.c.step + 1, claimed_at=bindparam("now"), due_at=bindparam("until"))
)
_PARCELS = (
    select(deliveries, events.c.id, events.c.caller, events.c.body)
    .join_from(deliveries, events)
    .where(_CHOSEN)
    .order_by(deliveries.c.event)
)
_LOCK = select(deliveries).where(_CHOSEN).order_by(deliveries.c.event).with_for_update()
_UPDATE = update(deliveries).where(deliveries.c.event == bindparam("which"))


@dataclass(frozen=True, eq=False)
class Parcel(Lease):
    """All that one attempt needs."""

    event_id: str
    caller: int
    receiver: str
    url: str = field(repr=False)
    body: str = field(repr=False)
    secrets: Sequence[str] = field(repr=False)


@dataclass(frozen=True)
class Receipt:
    parcel: Parcel
    attempt: Attempt
    status: DeliveryStatus
    due_at: float | None


def peek(db: Database, busy: Counter[str], now: float) -> list[str]:
    """The ids of the asks whose deliveries could be claimed."""
    with db.read() as connection:
        rows = connection.execute(_DUE, {"now": now, "full": _full(busy), "room": PER_RECEIVER})
        return [row.ask_id for row in rows]


def claim(db: Database, busy: Counter[str], room: int, now: float) -> Claimed[Parcel]:
    """`busy` counts the calls that this worker already has out to each receiver."""
    busy = busy.copy()
    chosen: list[int] = []
    with db.write() as connection:
        while len(chosen) < room:
            taken, passed_over = _take(connection, busy, min(room - len(chosen), PER_RECEIVER), now)
            chosen += taken
            if not passed_over:
                break
        rows = connection.execute(_PARCELS, {"numbers": chosen}).all() if chosen else []
        secrets = callers.signing_secrets(connection, {r.caller for r in rows}, now) if rows else {}
    parcels = [
        Parcel(
            number=row.event,
            step=row.step,
            ask_id=row.ask_id,
            claimed_at=now,
            event_id=row.id,
            caller=row.caller,
            receiver=row.receiver,
            url=row.url,
            body=row.body,
            secrets=secrets[row.caller],
        )
        for row in rows
    ]
    return Claimed(parcels, more=len(chosen) == room or bool(_full(busy)))


def record(
    db: Database, results: Sequence[tuple[Parcel, Sent]], schedule: Sequence[float], now: float
) -> list[Receipt]:
    receipts, columns = [], {}
    with db.write() as connection:
        locked = connection.execute(_LOCK, {"numbers": [parcel.number for parcel, _ in results]})
        for row in locked.all():
            own = [(parcel, sent) for parcel, sent in results if parcel.number == row.event]
            attempts = [*_attempts(row), *(sent.attempt for _, sent in own)][-ATTEMPTS_KEPT:]
            state = {name: getattr(row, name) for name in _state("pending", None, 0, now)}
            for parcel, sent in own:
                if parcel.holds(row):
                    tries = row.tries + 1
                    status, due_at = after_attempt(sent, tries, schedule, now, random.random())
                    state = _state(status, due_at, tries, now)
                receipts.append(Receipt(parcel, sent.attempt, state["status"], state["due_at"]))
            columns[row.event] = state | {"attempts": _ATTEMPTS.dump_json(attempts).decode()}
        if columns:
            connection.execute(_UPDATE, [{"which": n, **each} for n, each in columns.items()])
    return receipts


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
    next_at = None if row.claimed_at else utc_or_none(row.due_at)
    return Delivery(status=row.status, attempts=_attempts(row), next_attempt_at=next_at)


def _take(
    connection: Connection, busy: Counter[str], room: int, now: float
) -> tuple[list[int], bool]:
    """Lease the longest overdue that fit, and say whether others may be due behind them."""
    terms = {"now": now, "full": _full(busy), "room": room}
    rows = connection.execute(locking(_DUE, skip_locked=True), terms).all()
    taken = []
    for row in rows:
        if busy[row.receiver] < PER_RECEIVER:
            busy[row.receiver] += 1
            taken.append(row.event)
    if taken:
        connection.execute(_LEASE, {"numbers": taken, "now": now, "until": now + LEASE_SECONDS})
    return taken, len(rows) == room


def _full(busy: Counter[str]) -> list[str]:
    return [receiver for receiver, count in busy.items() if count >= PER_RECEIVER]


def _state(status: DeliveryStatus, due_at: float | None, tries: int, now: float) -> dict[str, Any]:
    return {
        "status": status,
        "due_at": due_at,
        "tries": tries,
        "claimed_at": None,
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
