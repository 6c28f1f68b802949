"""Figures about all asks, for the console and the metrics.

The count by status is cached: counting 1,000,000 asks takes about 250 ms of CPU, and each open
console asks every 2 s. Updating the cached count from the event feed takes 2 ms.
"""

import json
import time
from collections import Counter
from dataclasses import dataclass, replace
from typing import get_args

from sqlalchemy import Connection, func, select

from askrelay.models import Status
from worker.asks.ask import WAITING
from worker.callers.keys import Caller
from worker.db.database import Database
from worker.db.rows import STATUS
from worker.db.tables import asks, events, relay

RECENT = 1000
KEEP_SECONDS_PER_ASK = 1 / 1000
"""The longer a full count takes, the longer it is kept. Only deleting makes it go out of date."""


@dataclass(frozen=True)
class Verdict:
    settled_at: float
    seconds: float
    matches_fallback: bool | None


@dataclass(frozen=True)
class _Count:
    """The asks that had settled when the feed was at `position`."""

    settled: Counter[str]
    position: int
    keep_until: float


_counts: dict[tuple[Database, int | None], _Count] = {}


def by_status(db: Database, caller: Caller) -> dict[str, int]:
    """An ask settles with one event, so the event feed keeps a cached count up to date."""
    scope = db, None if caller.admin else caller.number
    kept, now = _counts.get(scope), time.monotonic()
    with db.read() as connection:
        if kept and now < kept.keep_until:
            count = _caught_up(connection, caller, kept)
        else:
            count = _counted(connection, caller, now)
        _counts[scope] = count
        found = count.settled + _unsettled(connection, caller)
    return {status: found[status] for status in get_args(Status)}


def recent_verdicts(db: Database, caller: Caller) -> list[Verdict]:
    """The asks that settled last, leaving out any that failed or was cancelled."""
    latest = (
        select(events.c.ask, events.c.type)
        .where(caller.sees(events))
        .order_by(events.c.position.desc())
        .limit(RECENT)
        .subquery()
    )
    query = select(asks).join_from(latest, asks, latest.c.ask == asks.c.number)
    query = query.where(latest.c.type.not_in(["ask.revised", "ask.failed", "ask.cancelled"]))
    with db.read() as connection:
        rows = connection.execute(query).all()
    return [
        Verdict(
            row.settled_at,
            row.settled_at - row.created_at,
            row.against_guess != "verdict"
            if row.decided_by == "crowd" and json.loads(row.fields)["fallback"]
            else None,
        )
        for row in rows
    ]


def _counted(connection: Connection, caller: Caller, now: float) -> _Count:
    # One statement, so that the counts and the position are of the same moment.
    position = select(relay.c.feed_position).scalar_subquery()
    query = select(asks.c.state, func.count(), position).where(caller.sees(asks))
    rows = connection.execute(query.group_by(asks.c.state)).all()
    settled = Counter({status: count for status, count, _ in rows if status not in WAITING})
    keep_for = sum(count for _, count, _ in rows) * KEEP_SECONDS_PER_ASK
    return _Count(settled, rows[0][2], now + keep_for) if rows else _Count(settled, 0, 0)


def _caught_up(connection: Connection, caller: Caller, kept: _Count) -> _Count:
    rows = connection.execute(
        select(events.c.type, func.count(), func.max(events.c.position))
        .where(events.c.position > kept.position, events.c.sequence == 1, caller.sees(events))
        .group_by(events.c.type)
    ).all()
    since = Counter({kind.removeprefix("ask."): count for kind, count, _ in rows})
    position = max((last for _, _, last in rows), default=kept.position)
    return replace(kept, settled=kept.settled + since, position=position)


def _unsettled(connection: Connection, caller: Caller) -> Counter[str]:
    waiting = select(STATUS, func.count()).where(asks.c.state.in_(WAITING), caller.sees(asks))
    return Counter({row[0]: row[1] for row in connection.execute(waiting.group_by(STATUS))})
