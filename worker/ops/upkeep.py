"""Two checks on the database: what is overdue, and whether it takes writes."""

import secrets
import time
from typing import Any

from sqlalchemy import ScalarSelect, delete, func, insert, select

from worker.db.claims import free
from worker.db.database import Database
from worker.db.tables import agents, asks, deliveries, messages, questions, workers
from worker.limits import queue

_ROOM_FOR_AN_ASK = " " * 65536
_CHECK_AGAIN_AFTER = 1
"""Anyone may call `/readyz`, and must not be able to keep the write lock busy that way."""


def _earliest(column: Any, *where: Any) -> ScalarSelect[Any]:
    return select(func.min(column)).where(column.is_not(None), *where).scalar_subquery()


_DUE_TIMES = select(
    select(func.min(queue.first_due("queued"))).select_from(agents).label("submit"),
    select(func.min(queue.first_due("open"))).select_from(agents).label("poll"),
    _earliest(deliveries.c.due_at, free(deliveries)).label("deliver"),
    _earliest(messages.c.due_at, free(messages)).label("notify"),
    _earliest(asks.c.settle_by).label("deadline"),
    _earliest(questions.c.leased_until, questions.c.state + "" == "posting").label("lost_submit"),
)


def overdue(db: Database) -> dict[str, float]:
    """For each step, "deadline" and "lost_submit": how late the oldest is, if any."""
    now = db.clock()
    with db.read() as connection:
        times = connection.execute(_DUE_TIMES, {"now": now}).one()._asdict()
    return {kind: now - at for kind, at in times.items() if at is not None and at <= now}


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
