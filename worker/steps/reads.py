"""Claiming the asks that are due a read, best first under a limit, and recording the reads."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Connection, bindparam, select, union_all

from worker.asks import lifecycle
from worker.asks.ask import AskState, Rule
from worker.asks.changes import Change
from worker.asks.outcomes import ReadOutcome, Seen
from worker.asks.sharing import after_shared_read, poster_id
from worker.asks.timing import LAST_READ_GRACE, Timing
from worker.db import claims
from worker.db.database import Database
from worker.db.rows import AnyRow, readable
from worker.db.tables import asks
from worker.limits import agents
from worker.limits.agents import Agent
from worker.limits.allocation import best_reads
from worker.limits.allowance import Limits, Rate, after_read, read_room, spend_reads
from worker.steps import claiming, sharing
from worker.steps.claiming import AskClaim

CANDIDATES = 300
"""How many of the longest overdue are ranked, of each of the three kinds below."""

_DUE = (
    select(asks)
    .where(asks.c.next_step == "poll", asks.c.agent == bindparam("agent"))
    .where(asks.c.due_at <= bindparam("now"), ~sharing.BEING_READ)
    .order_by(asks.c.due_at)
    .limit(CANDIDATES)
)
_DUE_IDS = _DUE.with_only_columns(asks.c.id, asks.c.due_at)
_TO_SETTLE_IN = asks.c.settle_by - bindparam("now")
_LAST = _DUE.where(_TO_SETTLE_IN <= LAST_READ_GRACE)
_OPEN = _DUE.where(_TO_SETTLE_IN > LAST_READ_GRACE)
_LATE = _DUE.where(asks.c.settle_by.is_(None))
_ALL_KINDS = union_all(*(select(kind.subquery()) for kind in (_LAST, _OPEN, _LATE)))
_WITH_LAST_READS = select(asks.c.agent).where(asks.c.settle_by <= bindparam("soon")).distinct()


def ready(
    db: Database, limits: Limits, timing: Timing, now: float, *, late_by: float = 0
) -> list[str]:
    """The ids of the asks that are due a read and that the limit allows, best first."""
    rows: list[AnyRow] = []
    with db.read() as connection:
        due = agents.with_work(connection, "poll", now - late_by)
        due = [agent for agent in due if agent.allowance.reads_paused_until <= now]
        if rate := limits.reads:
            for agent, room in _rooms(connection, due, rate, now).items():
                rows += _best(connection, agent, room, rate, timing, now)
        else:
            for agent in due:
                rows += connection.execute(_DUE_IDS, {"agent": agent.number, "now": now})
    return [row.id for row in rows if row.due_at <= now - late_by]


def claim(
    db: Database, ask_ids: Collection[str], limits: Limits, timing: Timing, now: float
) -> list[AskClaim]:
    """Lease those of these asks that are due and, under a limit, among the best to read now."""
    claimed: list[AskClaim] = []
    until = claims.term(timing, now)
    with db.write() as connection:
        for agent in agents.lock_for(connection, ask_ids):
            if agent.allowance.reads_paused_until > now:
                continue
            due = sharing.one_for_each_question(connection, ask_ids, now)
            if rate := limits.reads:
                room = _rooms(connection, [agent], rate, now).get(agent)
                rows = _best(connection, agent, room, rate, timing, now) if room else []
                best = {row.reused_from or row.id for row in rows}
                due = {poster: ask_id for poster, ask_id in due.items() if poster in best}
            allowed = list(due.values())
            own = claiming.lease(connection, agent, "poll", allowed, now, until())
            claimed += own
            if own and rate:
                agents.note_calls(connection, agent.number, "poll", len(own), rate, now)
                agents.save(connection, agent, spend_reads(agent.allowance, len(own), rate, now))
    return claimed


def record(
    db: Database,
    replies: Mapping[AskClaim, ReadOutcome],
    limits: Limits,
    timing: Timing,
    now: float,
) -> list[Change]:
    def rule(ask: AskState, read: AskClaim, outcome: ReadOutcome) -> AskState:
        return lifecycle.after_read(ask, outcome, read.claimed_at, now, timing)

    def shared(read: AskClaim) -> Rule:
        return lambda ask: after_shared_read(
            ask, read.ask, replies[read], read.claimed_at, now, timing
        )

    with db.write() as connection:
        if failures := [(c.agent, it) for c, it in replies.items() if not isinstance(it, Seen)]:
            _update_allowances(connection, failures, timing, now)
        if limits.reads:
            claiming.retime(connection, "poll", replies, now)
        by_poster = {poster_id(read.ask): read for read in replies}
        others = sharing.watching_with(connection, [read.ask for read in replies])
        sharers = {row.number: shared(by_poster[row.poster]) for row in others}
        return claiming.write_back(db, connection, replies, rule, Seen, now, sharers)


def _rooms(
    connection: Connection, whose: Sequence[Agent], rate: Rate, now: float
) -> dict[Agent, int]:
    """How many reads may start, for each agent that can make any. The others cost no statement."""
    used = agents.calls_in_window(connection, [agent.number for agent in whose], "poll", rate, now)
    rooms = {
        agent: min(read_room(agent.allowance, rate, now), rate.count - used[agent.number].count)
        for agent in whose
    }
    in_reserve = {agent.number for agent, room in rooms.items() if room <= rate.reserve}
    if in_reserve:
        in_reserve -= set(connection.scalars(_WITH_LAST_READS, {"soon": now + LAST_READ_GRACE}))
    return {a: room for a, room in rooms.items() if room > 0 and a.number not in in_reserve}


def _best(
    connection: Connection, agent: Agent, room: int, rate: Rate, timing: Timing, now: float
) -> list[AnyRow]:
    """Of all the agent's due asks, those that the limit's room is best spent on."""
    query = _ALL_KINDS if room > rate.reserve else _LAST
    rows = {row.id: row for row in connection.execute(query, {"agent": agent.number, "now": now})}
    due = {ask.id: ask for _, ask in readable(rows.values())}
    # Of the asks that share a question, the one with the nearest deadline stands for them all.
    urgent_last = sorted(due.values(), key=lambda ask: (ask.settled, ask.deadline), reverse=True)
    one_each = {poster_id(ask): ask for ask in urgent_last}
    in_order = [ask for ask in due.values() if one_each[poster_id(ask)] is ask]
    best = [ask.id for ask in best_reads(in_order, room, rate, now, timing)]
    # Damaged rows come along, since it is claiming them that postpones them.
    return [rows[ask_id] for ask_id in [*best, *rows.keys() - due.keys()]]


def _update_allowances(
    connection: Connection, failures: Sequence[tuple[int, ReadOutcome]], timing: Timing, now: float
) -> None:
    for agent in agents.numbered(connection, {n for n, _ in failures}, lock=True).values():
        own = [outcome for number, outcome in failures if number == agent.number]
        allowance = agent.allowance
        for outcome in own:
            allowance = after_read(allowance, outcome, now, timing)
        agents.save(connection, agent, allowance, failed_reads=len(own))
