"""Figures about a caller's asks, for the console and the metrics."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

from sqlalchemy import func, select

from askrelay.models import Status
from worker.callers.keys import Caller
from worker.db.database import Database
from worker.db.tables import asks

HOURS = 24
MOST_IN_A_DAY = 10_000
"""An open console counts again at each refresh, so a busier day is cut to its latest asks."""


def by_status(db: Database, caller: Caller) -> dict[str, int]:
    query = select(asks.c.state, func.count()).where(caller.sees(asks)).group_by(asks.c.state)
    with db.read() as connection:
        found = Counter(dict(connection.execute(query).all()))
    found["open"] += found["with_owner"]
    return {status: found[status] for status in get_args(Status)}


def settled_since(db: Database, caller: Caller, since: float) -> Sequence[Any]:
    """The rows of the asks that have settled since then, up to the latest `MOST_IN_A_DAY`."""
    columns = "created_at", "settled_at", "state", "decided_by", "against_guess", "has_fallback"
    query = select(*asks.c[columns]).where(asks.c.settled_at >= since, caller.sees_among_few(asks))
    query = query.order_by(asks.c.settled_at.desc()).limit(MOST_IN_A_DAY)
    with db.read() as connection:
        return connection.execute(query).all()


@dataclass(frozen=True)
class Day:
    hours: dict[int, Counter[str]]
    """Counts by who decided, or else as failed, cancelled or undecided, under each hour's start."""

    @property
    def endings(self) -> Counter[str]:
        return sum(self.hours.values(), Counter())

    @property
    def busiest(self) -> int:
        return max(hour.total() for hour in self.hours.values())

    @property
    def cut_short(self) -> bool:
        return self.endings.total() == MOST_IN_A_DAY


def last_day(db: Database, caller: Caller, now: float) -> Day:
    first = (int(now // 3600) - HOURS + 1) * 3600
    hours: dict[int, Counter[str]] = {first + 3600 * n: Counter() for n in range(HOURS)}
    for ask in settled_since(db, caller, first):
        otherwise = ask.state if ask.state in ("failed", "cancelled") else "undecided"
        hours[int(min(ask.settled_at, now) // 3600) * 3600][ask.decided_by or otherwise] += 1
    return Day(hours)
