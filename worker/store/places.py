"""An agent id's window as it stands: who has a place, and how many turns have been used."""

from sqlalchemy import Connection, Double, Integer, bindparam, func, select

from worker.rules.limits import Limits, Usage
from worker.rules.waiting import WindowUse
from worker.rules.window import Window, turns_left
from worker.store import line
from worker.store.agents import STILL_OPEN, SUBMITTING
from worker.store.tables import asks, calls

_AGENT, _NOW = bindparam("agent", type_=Integer), bindparam("now", type_=Double)
_STILL_OPEN = asks.c.agent == _AGENT, STILL_OPEN
_IN_FLIGHT = line.TICKETS.add_columns(asks.c.jumped).where(SUBMITTING, asks.c.agent + 0 == _AGENT)
_PLACES = line.TICKETS.add_columns(asks.c.place_until, asks.c.settle_by).where(
    *_STILL_OPEN, asks.c.place_until > _NOW
)
_LATEST_READ = (
    _PLACES.with_only_columns(asks.c.last_read_at, asks.c.last_seen_at)
    .where(asks.c.last_read_at.is_not(None))
    .order_by(asks.c.last_read_at.desc())
    .limit(1)
)
_RECENT_TURNS = select(func.count(), func.min(calls.c.at)).where(
    calls.c.agent == _AGENT,
    calls.c.kind.in_(["submit", "hold"]),
    calls.c.at > bindparam("since"),
    calls.c.out_of_turn.is_not(True),
)
_OPEN_IN_TURN = select(func.count()).where(*_STILL_OPEN, asks.c.jumped.is_not(True))
_HELD = select(func.count()).where(asks.c.agent == _AGENT, line.HELD)


def window_use(connection: Connection, agent: int, limits: Limits, now: float) -> WindowUse:
    terms = {"agent": agent, "now": now}
    # In flight comes first: a submit that lands in between is then seen twice, not never.
    in_flight = connection.execute(_IN_FLIGHT, terms).all()
    posted = connection.execute(_PLACES, terms).all()
    places = {row.number: line.ticket(row) for row in [*in_flight, *posted]}

    recent, first_at, still_open = 0, None, 0
    if rate := limits.submits:
        since = {"since": now - rate.seconds}
        recent, first_at = connection.execute(_RECENT_TURNS, terms | since).one()
    if limits.max_open:
        still_open = sum(connection.execute(q, terms).scalar_one() for q in (_OPEN_IN_TURN, _HELD))
    in_turn = sum(row.held_at is None and not row.jumped for row in in_flight)
    used = Usage(recent, still_open, in_turn, first_submit_at=first_at)

    size = limits.max_undecided
    lapses = sorted(min(row.place_until, row.settle_by or now) for row in posted)
    return WindowUse(
        Window(size, list(places.values()), turns_left(limits, used), now),
        turns_used=used,
        frees_at=lapses[-size] if len(lapses) >= size else None,
    )


def latest_read_failed(connection: Connection, agent: int, now: float) -> bool:
    """Among the questions that hold a place."""
    read = connection.execute(_LATEST_READ, {"agent": agent, "now": now}).first()
    return read is not None and read.last_read_at != read.last_seen_at
