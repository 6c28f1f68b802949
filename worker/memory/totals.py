"""Figures about a caller's asks, for the console and the metrics."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, get_args

from sqlalchemy import func, select

from askrelay.models import Status
from worker.callers.keys import Caller
from worker.db.database import Database
from worker.db.tables import asks, events

RECENT_EVENTS = 1000


def by_status(db: Database, caller: Caller) -> dict[str, int]:
    query = select(asks.c.state, func.count()).where(caller.sees(asks)).group_by(asks.c.state)
    with db.read() as connection:
        found = Counter(dict(connection.execute(query).all()))
    found["open"] += found["with_owner"]
    return {status: found[status] for status in get_args(Status)}


def recently_settled(db: Database, caller: Caller) -> Sequence[Any]:
    """The rows of the asks that settled last, leaving out any that failed or was cancelled."""
    latest = select(events.c.ask, events.c.type).where(caller.sees(events))
    recent = latest.order_by(events.c.position.desc()).limit(RECENT_EVENTS).subquery()
    columns = asks.c["created_at", "settled_at", "decided_by", "against_guess", "fields"]
    query = select(*columns).join(recent, recent.c.ask == asks.c.number)
    settlements = recent.c.type.in_(["ask.consensus", "ask.completed", "ask.expired"])
    with db.read() as connection:
        return connection.execute(query.where(settlements)).all()
