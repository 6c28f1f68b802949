"""Agent ids' windows as they stand: who has a place, and how many turns have been used."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import Connection, Double, bindparam, func, select

from worker.db.rows import AnyRow
from worker.db.tables import asks, calls
from worker.limits import line
from worker.limits.agents import AGENTS, STILL_OPEN, SUBMITTING, Tally, tallies
from worker.limits.allowance import Limits, Usage
from worker.limits.plan import WindowUse
from worker.limits.window import Window, turns_left
from worker.steps.sharing import POSTER

_THEIRS = asks.c.agent.in_(AGENTS)
_TICKETS = line.TICKETS.add_columns(POSTER.label("poster"))
_IN_FLIGHT = _TICKETS.add_columns(asks.c.jumped).where(SUBMITTING)
_HAS_PLACE = _THEIRS, STILL_OPEN, asks.c.place_until > bindparam("now", type_=Double)
_PLACES = _TICKETS.add_columns(asks.c.place_until, asks.c.settle_by).where(*_HAS_PLACE)
_LATEST_READ_FAILED = (
    select(asks.c.agent)
    .where(*_HAS_PLACE)
    .group_by(asks.c.agent)
    .having(func.max(asks.c.last_read_at) > func.coalesce(func.max(asks.c.last_seen_at), 0))
)
_RECENT_TURNS = (
    select(calls.c.agent, func.count(), func.min(calls.c.at))
    .where(calls.c.agent.in_(AGENTS), calls.c.kind.in_(["submit", "hold"]))
    .where(calls.c.at > bindparam("since"), calls.c.out_of_turn.is_not(True))
    .group_by(calls.c.agent)
)
_COUNT = select(asks.c.agent, func.count()).where(_THEIRS).group_by(asks.c.agent)
_OPEN_IN_TURN = _COUNT.where(STILL_OPEN, asks.c.jumped.is_not(True), asks.c.reused_from.is_(None))
_HELD = _COUNT.where(line.HELD)


def window_uses(
    connection: Connection, agents: Collection[int], limits: Limits, now: float
) -> dict[int, WindowUse]:
    terms = {"agents": list(agents), "now": now}
    # In flight comes first: a submit that lands in between is then seen twice, not never.
    in_flight = _by_agent(connection.execute(_IN_FLIGHT))
    posted = _by_agent(connection.execute(_PLACES, terms))
    recent = in_turn = held = defaultdict[int, Tally](Tally)
    if rate := limits.submits:
        recent = tallies(connection, _RECENT_TURNS, agents, since=now - rate.seconds)
    if limits.max_open:
        in_turn = tallies(connection, _OPEN_IN_TURN, agents, now=now)
        held = tallies(connection, _HELD, agents)

    def turns_used(agent: int) -> Usage:
        going = sum(row.held_at is None and not row.jumped for row in in_flight[agent])
        still_open = in_turn[agent].count + held[agent].count
        return Usage(recent[agent].count, still_open, going, recent[agent].first_at)

    return {n: _use(in_flight[n], posted[n], turns_used(n), limits, now) for n in agents}


def window_use(connection: Connection, agent: int, limits: Limits, now: float) -> WindowUse:
    return window_uses(connection, [agent], limits, now)[agent]


def latest_read_failed(connection: Connection, agents: Collection[int], now: float) -> set[int]:
    """The agents for which it did, among their questions that hold a place."""
    return set(connection.scalars(_LATEST_READ_FAILED, {"agents": list(agents), "now": now}))


def _use(
    in_flight: Sequence[AnyRow], posted: Sequence[AnyRow], used: Usage, limits: Limits, now: float
) -> WindowUse:
    # Asks that share a question have one place, until the last of them gives it up.
    lapsing = sorted(posted, key=_lapses_at)
    places = {row.poster: line.ticket(row) for row in [*in_flight, *lapsing]}
    lapses = sorted({row.poster: _lapses_at(row) for row in lapsing}.values())
    size = limits.max_undecided
    return WindowUse(
        Window(size, list(places.values()), turns_left(limits, used), now),
        turns_used=used,
        frees_at=lapses[-size] if len(lapses) >= size else None,
    )


def _lapses_at(row: AnyRow) -> float:
    return float(min(row.place_until, row.settle_by or row.place_until))


def _by_agent(rows: Iterable[AnyRow]) -> defaultdict[int, list[AnyRow]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.agent].append(row)
    return grouped
