"""Claiming the asks that are due a read, best first under a limit, and recording the reads."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, select

from worker.rules import lifecycle, limits
from worker.rules.allocation import best_reads
from worker.rules.limits import Rate
from worker.rules.outcomes import ReadOutcome, Seen
from worker.rules.state import AskState
from worker.rules.timing import LAST_READ_GRACE, Timing
from worker.store import agents, claims
from worker.store.agents import Agent
from worker.store.claims import Claim
from worker.store.database import Database
from worker.store.leases import Claimed
from worker.store.rows import AnyRow, AnySelect, locking, readable
from worker.store.tables import asks
from worker.store.transitions import Change

CANDIDATES = 300
"""How many of the longest overdue are ranked, of each of the three kinds below."""

_DUE = (
    select(asks.c.number, asks.c.id)
    .where(asks.c.next_step == "poll", asks.c.agent == bindparam("agent"))
    .where(asks.c.due_at <= bindparam("now"))
    .order_by(asks.c.due_at)
    .limit(bindparam("room"))
)
_TO_SETTLE_IN = asks.c.settle_by - bindparam("now")
_LAST = _DUE.with_only_columns(asks).where(_TO_SETTLE_IN <= LAST_READ_GRACE)
_OPEN = _DUE.with_only_columns(asks).where(_TO_SETTLE_IN > LAST_READ_GRACE)
_LATE = _DUE.with_only_columns(asks).where(asks.c.settle_by.is_(None))


def peek(db: Database, rate: Rate | None, timing: Timing, now: float) -> list[str]:
    """The ids of the asks that could be claimed."""
    with db.read() as connection:
        return [
            row.id
            for agent in agents.with_work(connection, "poll", now, lock=False)
            for row in _next(connection, agent, rate, timing, CANDIDATES, now, lock=False)
        ]


def claim(db: Database, rate: Rate | None, timing: Timing, room: int, now: float) -> Claimed[Claim]:
    claimed: list[Claim] = []
    more = False
    with db.write() as connection:
        waiting = agents.with_work(connection, "poll", now, lock=True)
        for index, agent in enumerate(waiting):
            may = claims.share(room - len(claimed), len(waiting) - index)
            rows = _next(connection, agent, rate, timing, may, now, lock=True)
            more |= len(rows) == may
            own = claims.lease(connection, agent, rows, now)
            claimed += own
            if own and rate:
                agents.note_calls(connection, agent.number, "poll", len(own), rate, now)
                spent = limits.spend_reads(agent.allowance, len(own), rate, now)
                agents.save(connection, agent, spent)
    return Claimed(claimed, more)


def record(
    db: Database,
    results: Sequence[tuple[Claim, ReadOutcome]],
    timing: Timing,
    now: float,
    *,
    limited: bool = True,
) -> list[Change]:
    def rule(ask: AskState, read: Claim, outcome: ReadOutcome) -> AskState:
        return lifecycle.after_read(ask, outcome, read.claimed_at, now, timing)

    with db.write() as connection:
        if failures := [(c.agent, it) for c, it in results if not isinstance(it, Seen)]:
            _account(connection, failures, timing, now)
        if limited:
            claims.retime(connection, "poll", results, now)
        return claims.write_back(db, connection, results, rule, Seen, now)


def _next(
    connection: Connection,
    agent: Agent,
    rate: Rate | None,
    timing: Timing,
    room: int,
    now: float,
    *,
    lock: bool,
) -> Sequence[AnyRow]:
    def fetch(query: AnySelect, count: int) -> Sequence[AnyRow]:
        query = locking(query, skip_locked=True) if lock else query
        return connection.execute(query, {"agent": agent.number, "now": now, "room": count}).all()

    if agent.allowance.reads_paused_until > now:
        return []
    if not rate:
        return fetch(_DUE, room)
    if allowed := limits.read_room(agent.allowance, rate, now):
        used = agents.recent_calls(connection, agent.number, "poll", rate, now)
        allowed = min(allowed, max(rate.count - used, 0))
    kinds = [_LAST, _OPEN, _LATE] if allowed > rate.reserve else [_LAST] if allowed else []
    rows = {row.id: row for kind in kinds for row in fetch(kind, CANDIDATES)}
    due = {ask.id: ask for _, ask in readable(rows.values())}
    best = [ask.id for ask in best_reads(list(due.values()), allowed, rate, now, timing)]
    # Damaged rows come along, since it is claiming them that postpones them.
    return [rows[ask_id] for ask_id in [*best[:room], *rows.keys() - due.keys()]]


def _account(
    connection: Connection, failures: Sequence[tuple[int, ReadOutcome]], timing: Timing, now: float
) -> None:
    for agent in agents.numbered(connection, {n for n, _ in failures}, lock=True).values():
        own = [outcome for number, outcome in failures if number == agent.number]
        allowance = agent.allowance
        for outcome in own:
            allowance = limits.after_read(allowance, outcome, now, timing)
        agents.save(connection, agent, allowance, read_errors=len(own))
