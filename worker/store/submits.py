"""Claiming queued asks within the limits, in fair order, and recording their submits."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, select

from worker.rules import lifecycle, limits
from worker.rules.limits import Limits
from worker.rules.outcomes import Created, SubmitOutcome
from worker.rules.state import AskState
from worker.rules.timing import Timing
from worker.store import agents, claims
from worker.store.agents import Agent
from worker.store.claims import Claim
from worker.store.database import Database
from worker.store.leases import Claimed
from worker.store.rows import AnyRow, locking
from worker.store.tables import asks
from worker.store.transitions import Change

# "+ 0" keeps the planner on the index that is already in this order.
_READY = (
    select(asks.c.number, asks.c.id)
    .where(asks.c.agent == bindparam("agent"), asks.c.turn.is_not(None))
    .where(asks.c.due_at + 0 <= bindparam("now"), asks.c.settle_by + 0 > bindparam("now"))
    .where(asks.c.claimed_at.is_(None))
    .limit(bindparam("room"))
)
_FAIR_ORDER = asks.c.decide_by, asks.c.turn, asks.c.number
_IN_LINE = _READY.order_by(*_FAIR_ORDER)
_LEAST_TRIED = _READY.order_by(asks.c.uncertain_submits, asks.c.failed_submits, *_FAIR_ORDER)


def peek(db: Database, allowed: Limits, now: float) -> list[str]:
    """The ids of the asks that could be claimed."""
    with db.read() as connection:
        return [
            row.id
            for agent in agents.with_work(connection, "submit", now, lock=False)
            for row in _next(connection, agent, _room(connection, agent, allowed, now)[0], now)
        ]


def claim(db: Database, allowed: Limits, room: int, now: float) -> Claimed[Claim]:
    """The claim is also the record that a POST is about to be sent."""
    claimed: list[Claim] = []
    more = False
    with db.write() as connection:
        waiting = agents.with_work(connection, "submit", now, lock=True)
        for index, agent in enumerate(waiting):
            may, frees_soon = _room(connection, agent, allowed, now)
            may = min(may, claims.share(room - len(claimed), len(waiting) - index))
            rows = _next(connection, agent, may, now, lock=True)
            more |= frees_soon and len(rows) == may
            own = claims.lease(connection, agent, rows, now)
            claimed += own
            if own and (rate := allowed.submits):
                agents.note_calls(connection, agent.number, "submit", len(own), rate, now)
    return Claimed(claimed, more)


def record(
    db: Database,
    results: Sequence[tuple[Claim, SubmitOutcome]],
    timing: Timing,
    now: float,
    *,
    limited: bool = True,
) -> list[Change]:
    def rule(ask: AskState, _: Claim, outcome: SubmitOutcome) -> AskState:
        return lifecycle.after_submit(ask, outcome, now, timing)

    with db.write() as connection:
        for agent in agents.numbered(connection, {c.agent for c, _ in results}, lock=True).values():
            own = [(c, outcome) for c, outcome in results if c.agent == agent.number]
            _account(connection, agent, own, timing, now)
        if limited:
            claims.retime(connection, "submit", results, now)
        return claims.write_back(db, connection, results, rule, Created, now)


def _room(connection: Connection, agent: Agent, allowed: Limits, now: float) -> tuple[int, bool]:
    usage = agents.usage(connection, agent.number, allowed, now)
    room, beyond = limits.submit_room(agent.allowance, usage, allowed, now)
    return room, beyond.code == "TURN"


def _next(
    connection: Connection, agent: Agent, room: int, now: float, *, lock: bool = False
) -> Sequence[AnyRow]:
    if not room:
        return []
    # Probes go round the backlog, so that an outage does not use up any one ask's tries.
    query = _LEAST_TRIED if agent.allowance.probing else _IN_LINE
    if lock:
        query = locking(query, skip_locked=True)
    return connection.execute(query, {"agent": agent.number, "now": now, "room": room}).all()


def _account(
    connection: Connection,
    agent: Agent,
    results: Sequence[tuple[Claim, SubmitOutcome]],
    timing: Timing,
    now: float,
) -> None:
    allowance = agent.allowance
    for each, outcome in results:
        first_try = not each.ask.failed_submits
        allowance = limits.after_submit(allowance, outcome, first_try, now, timing)
    errors = sum(not isinstance(outcome, Created) for _, outcome in results)
    agents.save(connection, agent, allowance, submit_errors=errors)
