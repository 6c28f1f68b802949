"""How the last day's asks ended, hour by hour."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import select

from worker.callers.keys import Caller
from worker.db.database import Database
from worker.db.tables import asks

HOURS = 24
MOST_ASKS = 10_000
"""An open console counts again at each refresh, so a busier day is cut to its latest asks."""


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
        return self.endings.total() == MOST_ASKS


def endings(db: Database, caller: Caller, now: float) -> Day:
    first = (int(now // 3600) - HOURS + 1) * 3600
    query = (
        select(asks.c.settled_at, asks.c.state, asks.c.decided_by)
        .where(asks.c.settled_at >= first, caller.sees_among_few(asks))
        .order_by(asks.c.settled_at.desc())
        .limit(MOST_ASKS)
    )
    with db.read() as connection:
        rows = connection.execute(query).all()
    hours: dict[int, Counter[str]] = {first + 3600 * n: Counter() for n in range(HOURS)}
    for settled_at, status, decided_by in rows:
        outcome = decided_by or (status if status in ("failed", "cancelled") else "undecided")
        hours[int(min(settled_at, now) // 3600) * 3600][outcome] += 1
    return Day(hours)
