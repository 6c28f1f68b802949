"""The sweeper's own queries: what is overdue, which workers live, and what can be forgotten."""

import secrets
import time
from typing import Any

from sqlalchemy import ScalarSelect, bindparam, delete, func, insert, select

from worker.db.database import Database
from worker.db.tables import WorkerRow, agents, asks, deliveries, events, owner_messages, workers
from worker.limits.agents import FIRST_DUE
from worker.steps.endings import lost_submits

PRUNE_BATCH = 200
STOPPED = ":stopped"
"""Ends the name of a worker that has stopped cleanly."""
_FORGET_WORKERS_AFTER = 3600
_ROOM_FOR_AN_ASK = " " * 65536
_CHECK_AGAIN_AFTER = 1
"""Anyone may call `/readyz`, and must not be able to keep the write lock busy that way."""


def _earliest(column: Any, *where: Any) -> ScalarSelect[Any]:
    return select(func.min(column)).where(column.is_not(None), *where).scalar_subquery()


_DUE_TIMES = select(
    *(
        select(func.min(FIRST_DUE[step])).select_from(agents).scalar_subquery().label(step)
        for step in FIRST_DUE
    ),
    _earliest(deliveries.c.due_at).label("deliver"),
    _earliest(owner_messages.c.due_at).label("notify"),
    _earliest(asks.c.settle_by).label("deadline"),
    # By the lease's end: after the clock is set back, the claim itself is dated in the future.
    _earliest(asks.c.due_at + 0, lost_submits(bindparam("now"))).label("lost_submit"),
)


def overdue(db: Database, now: float) -> dict[str, float]:
    """For each step, "deadline" and "lost_submit": how late the oldest is, if any."""
    with db.read() as connection:
        times = connection.execute(_DUE_TIMES, {"now": now}).one()._asdict()
    return {kind: now - at for kind, at in times.items() if at is not None and at <= now}


def heartbeat(db: Database, name: str, broker_fault: str | None, now: float) -> None:
    with db.session(write=True) as session:
        if session.get(WorkerRow, name) is None:
            session.exec(delete(workers).where(workers.c.seen_at < now - _FORGET_WORKERS_AFTER))
        session.merge(WorkerRow(name=name, seen_at=now, broker_fault=broker_fault))


def check_writable(db: Database) -> None:
    """Raise what storing an ask would. This writes a row and deletes it, so nothing changes."""
    if fault := db.faults.cannot_write:
        raise fault.with_traceback(None)
    if time.monotonic() - db.checked_at < _CHECK_AGAIN_AFTER:
        with db.read() as connection:
            connection.execute(select(workers.c.name).limit(1)).all()
        return
    row = {"name": secrets.token_hex(), "seen_at": 0, "broker_fault": _ROOM_FOR_AN_ASK}
    with db.write() as connection:
        connection.execute(insert(workers), row)
        connection.execute(delete(workers).where(workers.c.name == row["name"]))
    db.checked_at = time.monotonic()


def sign_off(db: Database, name: str, now: float) -> None:
    """The time stays behind, to show if the clock is set back before the next start."""
    with db.session(write=True) as session:
        session.exec(delete(workers).where(workers.c.name == name))
        session.merge(WorkerRow(name=name + STOPPED, seen_at=now))


def prune(db: Database, settled_before: float, now: float) -> int:
    """Delete a batch of old asks with their events. One that still matters to anybody stays."""
    undelivered = (
        select(events.c.position)
        .join_from(events, deliveries)
        .where(events.c.ask == asks.c.number, deliveries.c.status != "delivered")
    )
    finished = (
        select(asks.c.number)
        .where(asks.c.settled_at < settled_before, asks.c.next_step.is_(None))
        .where(func.coalesce(asks.c.open_until, 0) <= now, ~undelivered.exists())
        .order_by(asks.c.settled_at)
        .limit(PRUNE_BATCH)
        .with_for_update(skip_locked=True)
    )
    with db.write() as connection:
        numbers = connection.scalars(finished).all()
        connection.execute(delete(asks).where(asks.c.number.in_(numbers)))
    return len(numbers)
